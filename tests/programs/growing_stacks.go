// Calls leaf 1,000 times, each time on a new goroutine whose stack is too small for it. Then it
// holds 100 MB.
package main

import "sync"

//go:noinline
func leaf(n int) int {
	var values [512]int
	for i := range values {
		values[i] = n + i
	}
	return values[n%512]
}

var held []byte

func main() {
	var group sync.WaitGroup
	for i := 0; i < 1000; i++ {
		group.Add(1)
		go func(i int) {
			leaf(i)
			group.Done()
		}(i)
	}
	group.Wait()
	held = make([]byte, 100<<20)
	for i := 0; i < len(held); i += 4096 {
		held[i] = 1
	}
}
