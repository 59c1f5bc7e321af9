// Known chains in a goroutine: to a leaf that has no frame, and into the vDSO, which runs on the thread's stack.
package main

import "time"

//go:noinline
func leaf(value int) int { return value*3 + 1 }

//go:noinline
func step(value int) int { return leaf(value) + leaf(value+1) }

//go:noinline
func spin() (sum int) {
	for i := 0; i < 80_000_000; i++ {
		sum += step(i)
	}
	return
}

//go:noinline
func clock() int {
	for i := 0; i < 2_000_000; i++ {
		time.Now()
	}
	return 0
}

func main() {
	done := make(chan int)
	go func() { done <- spin() + clock() }()
	<-done
}
