// Calls from Go to C and back. Without cgo, the program is built without this file.
package main

/*
#include <stdlib.h>
void c_outer(long number, int depth);
void c_thread(void);
void c_block(void);
int c_twice(int value);
*/
import "C"

import "runtime"

//go:noinline
func crosses(depth int) { C.c_outer(C.long(note()), C.int(depth)) }

//export calledBack
func calledBack(depth C.int) {
	needsRoom(0) // moves the stack
	mark()
	crosses(int(depth))
}

func blocksInC() { C.c_block() }

// Other idle threads may never have run a goroutine.
func parksWithItsThread() {
	runtime.LockOSThread()
	select {}
}

//go:noinline
func leaksInC() {
	for i := 0; i < 100; i++ {
		C.free(C.malloc(500))
		C.malloc(3000)
	}
}

func init() {
	works["leaks"] = leaksInC
	works["crosses"] = thrice(func() { crosses(2) })
	works["foreign"] = thrice(func() { C.c_thread() })
	works["before blocks"] = func() {
		go blocksInC()
		go parksWithItsThread()
	}
	works["blocks"] = func() {}
	works["doubles"] = func() {
		for i := 1; i <= 100; i++ {
			C.c_twice(C.int(i))
		}
	}
	busyWorks = append(busyWorks, func() { sink += int(C.c_twice(1)) })
}
