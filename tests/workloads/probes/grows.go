// Calls work(1, 2) to work(10000, 20000) from new goroutines, whose stacks are too small for it.
package main

import "fmt"

//go:noinline
func work(first, second int) int {
	var room [8192]byte
	room[first%len(room)] = 1
	return int(room[second%len(room)]) + second
}

func main() {
	results := make(chan int)
	total := 0
	for i := 1; i <= 10000; i++ {
		go func(i int) { results <- work(i, 2*i) }(i)
		total += <-results
	}
	fmt.Println(total)
}
