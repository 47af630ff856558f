// Spins in known call chains: in plain Go, in the vDSO, on the system stack, and while a stack grows.
package main

import (
	"runtime"
	"syscall"
	"time"
)

var sink []byte

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func repeat(step func()) {
	for start := cpuTime(); cpuTime()-start < 150*time.Millisecond; {
		step()
	}
}

//go:noinline
func count() {
	for i := 0; i < 1000000; i++ {
	}
}

//go:noinline
func readClock() {
	for i := 0; i < 10000; i++ {
		time.Now()
	}
}

// runtime.Callers walks the stack from the system stack.
//
//go:noinline
func trace() {
	var callers [16]uintptr
	for i := 0; i < 1000; i++ {
		runtime.Callers(0, callers[:])
	}
}

//go:noinline
func allocate() {
	for i := 0; i < 1000; i++ {
		sink = make([]byte, 4096)
	}
}

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

//go:noinline
func growStack() {
	done := make(chan int)
	go func() { done <- descend(2000) }()
	<-done
}

//go:noinline
func worker(done chan<- bool) {
	repeat(count)
	repeat(readClock)
	repeat(trace)
	repeat(allocate)
	repeat(growStack)
	done <- true
}

func main() {
	done := make(chan bool)
	go worker(done)
	<-done
}
