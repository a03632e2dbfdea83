// Usage: shop WORK. It says "ready", and starts the work at a line of input.
package main

import (
	"os"
	"strconv"
	"syscall"
)

var works = map[string]func(){}

// Appends one JSON object to the file named by WORKLOAD_REPORT, or else to standard output.
func report(members string) {
	file, err := os.OpenFile(os.Getenv("WORKLOAD_REPORT"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		file = os.Stdout
	} else {
		defer file.Close()
	}
	file.WriteString("{" + members + "}\n")
}

func member(name string, value int) string {
	return strconv.Quote(name) + ": " + strconv.Itoa(value)
}

func awaitInput() {
	syscall.Read(0, make([]byte, 1))
}

func main() {
	work := works[os.Args[1]]
	if prepare := works["before "+os.Args[1]]; prepare != nil {
		prepare()
	}
	os.Stdout.WriteString("ready\n")
	awaitInput()
	work()
}
