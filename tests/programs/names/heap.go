// Keeps a list in Go's heap and 30 MiB in mappings of its own. Prints what the runtime counts for its heap.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
)

type node struct {
	next  *node
	value int
}

var head *node

func main() {
	for mapping := 0; mapping < 30; mapping++ {
		for count := 0; count < 200000; count++ {
			head = &node{head, count}
		}
		own, _ := syscall.Mmap(-1, 0, 1<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
		for index := range own {
			own[index] = 1
		}
	}
	debug.FreeOSMemory()
	var counts runtime.MemStats
	runtime.ReadMemStats(&counts)
	fmt.Println(counts.HeapSys - counts.HeapReleased + counts.StackSys)
	os.Stdin.Read(make([]byte, 1))
}
