// Leaks through cgo, from a goroutine.
package main

// #include <stdlib.h>
import "C"

//go:noinline
func loadModel(done chan bool) {
	C.malloc(1100000)
	done <- true
}

func main() {
	done := make(chan bool)
	go loadModel(done)
	<-done
}
