// A known chain in a goroutine, with a leaf that has no frame.
package main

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

func main() {
	done := make(chan int)
	go func() { done <- spin() }()
	<-done
}
