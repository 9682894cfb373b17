// Calls malloc from goroutines whose stacks grow and move meanwhile, which a return probe on Go code would not survive.
package main

// #include <stdlib.h>
// __attribute__((noipa)) void from_go(int kept) {
//     void *volatile block = malloc(1000);
//     if (!kept) free(block);
// }
import "C"

import (
	"runtime"
	"sync"
)

func descend(depth int) {
	C.from_go(C.int(depth % 2))
	if depth > 1 {
		descend(depth - 1)
	}
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 4; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			descend(250)
			runtime.GC()
		}()
	}
	group.Wait()
}
