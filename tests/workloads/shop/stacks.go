// Does things that a tracer can see, from places whose callers Go itself reports.
package main

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const firstMark = 1000000000

var marks int

// Reports its caller's stack, innermost first.
//
//go:noinline
func note() int {
	addresses := make([]uintptr, 500)
	frames := runtime.CallersFrames(addresses[:runtime.Callers(2, addresses)])
	var callers, lines []string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		callers = append(callers, strconv.Quote(frame.Function))
		lines = append(lines, strconv.Quote(frame.File+":"+strconv.Itoa(frame.Line)))
	}
	marks++
	report(member("number", marks) + `, "callers": [` + strings.Join(callers, ", ") +
		`], "lines": [` + strings.Join(lines, ", ") + "]")
	return firstMark + marks
}

func mark() {
	syscall.Seek(987, int64(note()), 0)
}

// The first time, a tracer has yet to read the rules for this code.
func thrice(work func()) func() {
	return func() {
		for i := 0; i < 3; i++ {
			done := make(chan bool)
			go func() {
				defer close(done)
				work()
			}()
			<-done
			time.Sleep(30 * time.Millisecond)
		}
	}
}

type Basket struct{ depth int }

type Checker interface{ check() }

//go:noinline
func (basket Basket) check() { descend(basket.depth, "") }

//go:noinline
func descend[T any](depth int, item T) {
	if depth == 0 {
		outerInlined()
	} else {
		descend(depth-1, item)
	}
}

func outerInlined() { innerInlined() }
func innerInlined() { leaf(note()) }

// It has no frame.
//
//go:noinline
func leaf(number int) { marks = number - firstMark }

//go:noinline
func (basket *Basket) fault() int {
	defer func() {
		mark()
		recover()
	}()
	return basket.depth
}

var checker Checker = &Basket{40}
var kept []byte

func calls() {
	mark()
	checker.check()
	(*Basket)(nil).fault()
}

//go:noinline
func allocates() {
	note()
	kept = make([]byte, 512<<20)
}

//go:noinline
func needsRoom(index int) byte {
	var first, second, third, fourth [120 << 10]byte
	first[index], second[index], third[index], fourth[index] = 1, 2, 3, 4
	return first[1] + second[2] + third[3] + fourth[4]
}

//go:noinline
func grows() { needsRoom(note() % 8) }

//go:noinline
func signals() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	note()
	syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGWINCH)
}

//go:noinline
func spawns() {
	note()
	pid, _ := syscall.ForkExec("/bin/true", []string{"true"}, nil)
	syscall.Wait4(pid, nil, 0, nil)
}

// ---- For profiles. Much of the time goes to functions that have no frame, or none yet.

var sink int
var busyWorks = []func(){
	func() { sink += middle(4) },
	func() { sink += time.Now().Nanosecond() },
	func() { kept = make([]byte, 256) },
}

//go:noinline
func tiny(n int) int {
	for i := 0; i < 40; i++ {
		n = n*n + i
	}
	return n
}

//go:noinline
func middle(depth int) int {
	if depth == 0 {
		return tiny(sink)
	}
	return middle(depth-1) + 1
}

//go:noinline
func sinks(depth int) int {
	if depth == 0 {
		return 0
	}
	return sinks(depth-1) + 1
}

func busy() {
	for end := time.Now().Add(time.Second); time.Now().Before(end); {
		for _, work := range busyWorks {
			for i := 0; i < 1000; i++ {
				work()
			}
		}
		grown := make(chan int)
		go func() { grown <- sinks(200) }()
		<-grown
	}
}

func init() {
	works["calls"] = thrice(calls)
	works["allocates"] = thrice(allocates)
	works["grows"] = thrice(grows)
	works["signals"] = thrice(signals)
	works["spawns"] = thrice(spawns)
	works["busy"] = busy
}
