// Five goroutines wait in one method. It prints a line once they have started.
package main

import (
	"fmt"
	"time"
)

type oven struct{ started, done chan bool }

func (o *oven) wait() {
	o.started <- true
	<-o.done
}

func main() {
	o := &oven{make(chan bool), make(chan bool)}
	for i := 0; i < 5; i++ {
		go o.wait()
		<-o.started
	}
	fmt.Println("started")
	time.Sleep(time.Hour)
}
