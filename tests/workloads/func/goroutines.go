// goroutines: calls a function that sleeps, grows its stack and changes thread, from many goroutines at once.
package main

import (
	"fmt"
	"sync"
	"time"
)

//go:noinline
func descend(depth int) byte {
	var frame [2048]byte
	frame[depth] = byte(depth)
	if depth == 1 {
		time.Sleep(20 * time.Millisecond)
	} else {
		frame[0] = descend(depth - 1)
	}
	return frame[0] + frame[depth]
}

func main() {
	const goroutines, depth = 20, 10
	var group sync.WaitGroup
	start := time.Now()
	for i := 0; i < goroutines; i++ {
		group.Add(1)
		go func() {
			descend(depth)
			group.Done()
		}()
	}
	group.Wait()
	fmt.Println("calls", goroutines*depth)
	fmt.Println("elapsed", time.Since(start).Microseconds())
}
