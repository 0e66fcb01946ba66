// Five goroutines wait in one method. It prints a line once they have started.
package main

import (
	"fmt"
	"runtime"
	"time"
)

type oven struct{ started, done chan bool }

func (o *oven) wait() {
	o.started <- true
	<-o.done
}

func main() {
	runtime.GOMAXPROCS(1) // a dump has no stack for a goroutine that still runs on another thread
	o := &oven{make(chan bool), make(chan bool)}
	for i := 0; i < 5; i++ {
		go o.wait()
		<-o.started
	}
	fmt.Println("started")
	time.Sleep(time.Hour)
}
