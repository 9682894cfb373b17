// Keeps objects in V8's heap and 64 MiB in WebAssembly's memory. Prints what V8 counts for its heap.
const memory = new WebAssembly.Memory({initial: 1024});
new Uint8Array(memory.buffer).fill(1);
const objects = Array.from({length: 1000000}, (_, id) => ({id, name: `user ${id}`}));
Object.assign(globalThis, {memory, objects});
gc();
gc();
console.log(String(require('v8').getHeapStatistics().used_heap_size));
require('fs').readSync(0, Buffer.alloc(1));
