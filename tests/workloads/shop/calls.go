// Calls that end in each of the ways that Go has, with the program's own counts and clocks.
package main

import (
	"runtime"
	"sort"
	"strconv"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

const rounds = 20

type Order struct{ price int }
type BigOrder struct{ *Order }
type Totaller interface {
	total(round, second, third, fourth, fifth int) int
}

var inside, outside [rounds + 1]int
var stackMoves [rounds + 1]bool

// Returns on another thread, since goroutines that lock theirs have taken this one.
func leaveThread() {
	release := make(chan bool)
	defer close(release)
	for first := syscall.Gettid(); syscall.Gettid() == first; {
		locked := make(chan bool)
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			close(locked)
			<-release
		}()
		<-locked
	}
}

// Its stack grows both before its first line and during the call.
//
//go:noinline
func (order *Order) total(round, second, third, fourth, fifth int) int {
	start := time.Now()
	var room [32 << 10]byte
	before := uintptr(unsafe.Pointer(&room))
	room[round] = needsRoom(0)
	stackMoves[round] = before != uintptr(unsafe.Pointer(&room))
	leaveThread()
	time.Sleep(time.Duration(round) * time.Millisecond)
	inside[round] = int(time.Since(start))
	return order.price - round*second + int(room[fifth%2])
}

var totaller Totaller = BigOrder{&Order{7}}

func totals() {
	var all sync.WaitGroup
	var results [rounds + 1]int
	for round := 1; round <= rounds; round++ {
		all.Add(1)
		go func(round int) {
			defer all.Done()
			start := time.Now()
			results[round] = totaller.total(round, 2*round, 3*round, 4*round, 5*round)
			outside[round] = int(time.Since(start))
		}(round)
	}
	all.Wait()
	for round := 1; round <= rounds; round++ {
		report(member("round", round) + ", " + member("result", results[round]) + ", " +
			member("inside", inside[round]) + ", " + member("outside", outside[round]) +
			`, "moved": ` + strconv.FormatBool(stackMoves[round]))
	}
}

//go:noinline
func recurses(depth int) int {
	if depth == 0 {
		runtime.GC()
		return 0
	}
	return recurses(depth-1) + 1
}

//go:noinline
func panics(round int) int {
	if round%2 == 1 {
		panic(round)
	}
	return round
}

//go:noinline
func recovers(round int) (result int) {
	defer func() {
		if recover() != nil {
			result = -round
		}
	}()
	return panics(round)
}

// The compiler makes a jump table of it.
//
//go:noinline
func switches(round int) int {
	switch round {
	case 1:
		return sink + 11
	case 2:
		return sink * 12
	case 3:
		return sink ^ 13
	case 4:
		return sink - 14
	case 5:
		return sink | 15
	case 6:
		return sink & 16
	case 7:
		return sink<<1 + 17
	case 8:
		return sink>>1 + 18
	case 9:
		return 19 - sink
	}
	return round
}

//go:noinline
func narrow(round int) (int16, bool) { return int16(-round), true }

func sometimesInlined(round int) int { return round + sink }

var notInlined = sometimesInlined

func eachRound(function func(int) int) func() {
	return func() {
		sum := 0
		for round := 1; round <= rounds; round++ {
			sum += function(round)
		}
		report(member("sum", sum))
	}
}

// How a call of it goes: 0 blocks, 1 ends its goroutine, 2 panics, and 3 blocks in the kernel.
//
//go:noinline
func waits(how int, begun *sync.WaitGroup) {
	var pipe [2]int
	switch how {
	case 0:
		begun.Done()
		select {}
	case 1:
		runtime.Goexit()
	case 2:
		panic(how)
	}
	syscall.Pipe(pipe[:])
	begun.Done()
	syscall.Read(pipe[0], make([]byte, 1))
}

// Far down the stack, where nothing will overwrite its return address.
//
//go:noinline
func waitsDeep(how int, begun *sync.WaitGroup) byte {
	var room [16 << 10]byte
	room[how] = 1
	defer func() { recover() }()
	waits(how, begun)
	return room[how/2]
}

func hangs() {
	var begun sync.WaitGroup
	for _, how := range []int{0, 0, 0, 2, 3, 1} {
		begun.Add(1)
		go func(how int) {
			defer begun.Done()
			waitsDeep(how, &begun)
			begun.Done()
			select {}
		}(how)
	}
	// A stack that has not grown is kept for the next goroutine.
	begun.Add(1)
	go func() {
		defer begun.Done()
		waits(1, &begun)
	}()
	begun.Wait()
	time.Sleep(50 * time.Millisecond)
	syscall.Write(1, []byte("hung\n"))
	time.Sleep(time.Hour)
}

// Maps, sorting, the collector, preemption and panics, with a result that depends on them all.
func mixes() {
	results := make(chan int)
	for worker := 0; worker < 4; worker++ {
		go func(worker int) {
			counts := map[string]int{}
			for i := 0; i < 200; i++ {
				counts[strconv.Itoa(i*i%(97+worker))] += switches(i%11) + recovers(i%5)
			}
			var names []string
			for name := range counts {
				names = append(names, name)
			}
			sort.Strings(names)
			hash := recurses(300) + int(needsRoom(worker))
			for _, name := range names {
				hash = (hash*31 + counts[name]) % 1000003
			}
			results <- hash
		}(worker)
	}
	report(member("sum", <-results+<-results+<-results+<-results))
}

func init() {
	works["totals"] = totals
	works["recurses"] = func() { report(member("sum", recurses(5000))) }
	works["recovers"] = eachRound(recovers)
	works["switches"] = eachRound(switches)
	works["narrow"] = eachRound(func(round int) int { value, _ := narrow(round); return int(value) })
	works["inlines"] = eachRound(func(round int) int { return sometimesInlined(round) + notInlined(round) })
	works["hangs"] = hangs
	works["mixes"] = mixes
}
