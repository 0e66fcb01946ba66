// Runs goroutines that grow their stacks, make garbage, read the clock and are preempted.
package main

import (
	"fmt"
	"sort"
	"strconv"
	"time"
)

// It has no frame, so a walk of frame pointers would leave out its caller.
//
//go:noinline
func leaf(n int) (sum int) {
	for i := 0; i < n; i++ {
		sum += i * i
	}
	return
}

//go:noinline
func middle() int {
	return leaf(300000) + 1
}

//go:noinline
func descend(depth int) int {
	if depth > 0 {
		return descend(depth-1) + 1
	}
	keys := make([]string, 2000)
	for i := range keys {
		keys[i] = strconv.Itoa(i*7919%1009 + time.Now().Nanosecond())
	}
	sort.Strings(keys)
	return len(keys[0]) + middle()
}

func main() {
	results := make(chan int)
	sum := 0
	for round := 0; round < 150; round++ {
		for i := 0; i < 4; i++ {
			go func() { results <- descend(60) }()
		}
		for i := 0; i < 4; i++ {
			sum += <-results
		}
	}
	fmt.Println(sum)
}
