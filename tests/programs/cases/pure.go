// Fills 32 MiB from Go's own heap, with no C allocator in the program.
package main

var kept [][]byte

func main() {
	for i := 0; i < 32; i++ {
		block := make([]byte, 1<<20)
		for page := 0; page < len(block); page += 4096 {
			block[page] = 1
		}
		kept = append(kept, block)
	}
}
