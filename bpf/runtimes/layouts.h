// Where a language runtime keeps what the walk of its frames needs. Each 16-bit member is an offset in bytes.
#pragma once

#include <linux/types.h>

#include "bpf/arch/frames.h"

enum runtime_kind { RUNTIME_NONE, RUNTIME_PYTHON, RUNTIME_HOTSPOT, RUNTIME_V8 };
#define RUNTIME_BIT(kind) (1U << (kind))

// A runtime's frame has a kind, and a value of this many bits.
enum { GENERATED_VALUE_BITS = 59 };

// The value of a Python frame: the id of its code object, a mark, and the position of its instruction. The mark is on
// the last frame of each call of the interpreter from C. With the id 0 it stands alone.
enum { PYTHON_POSITION_BITS = 23, PYTHON_ENTRY_MARK = 1 << PYTHON_POSITION_BITS, PYTHON_CODE_SHIFT = 24 };

struct python_layout {
    __u64 interpreters;  // the address of the head of their list
    __u64 code_type;
    __u16 next_interpreter;
    __u16 first_thread;
    __u16 next_thread;
    __u16 thread_id;
    __u16 current_frame;
    __u16 has_c_frame;       // `current_frame` leads to a record on the C stack,
    __u16 frame_in_c_frame;  // which has the frame here
    __u16 frame_bytes;
    __u16 previous_frame;
    __u16 code;
    __u16 position;
    __u16 entry_byte;
    __u8 least_entry_value;  // of that byte, in a frame that C code has called
    __u8 entry_is_shim;      // such a frame is an extra one, without code
    __u16 code_bytes;
    __u16 name;
    __u16 file;
    __u16 lines;
    __u16 first_line;
    __u16 bytecode;             // 0 where the position is an index, not a pointer
    __u16 bytecode_copies;      // in a free-threaded build from 3.14, where threads run copies of their own; else 0
    __u16 copy_index;           // in a frame
    __u16 object_header_bytes;  // the type ends it, and the length of a string or of bytes follows it
    __u16 ascii_header_bytes;
    __u8 string_kind_shift;  // in a string's state: 3 bits of character size, then `compact`, then `ascii`
    __u8 minor_version;
};

// The value of an interpreted Java frame: the address of its Method over 8, above the index of its bytecode. That of a
// compiled one is its address.
enum {
    JAVA_INDEX_BITS = GENERATED_VALUE_BITS - (USER_ADDRESS_BITS - 3),
    JAVA_UNKNOWN_INDEX = (1 << JAVA_INDEX_BITS) - 1,
    HOTSPOT_CODE_HEAPS = 3,
};

struct hotspot_code_heap {
    __u64 start;
    __u64 end;
    __u64 segment_map;  // a byte for each segment: how many segments to go back towards the start of its block
};

struct hotspot_layout {
    __u64 interpreter_start;
    __u64 interpreter_end;
    struct hotspot_code_heap heaps[HOTSPOT_CODE_HEAPS];
    __u32 segment_shift;
    __u32 block_header_bytes;
    __u16 frame_words;  // in a CodeBlob
    __u16 const_method;
    __u32 const_method_bytes;  // its bytecodes follow it
};

enum { HOTSPOT_FREE_SEGMENT = 0xff, HOTSPOT_MAX_SEGMENT_HOPS = 32 };

// The value of a JavaScript frame is the tagged address of its SharedFunctionInfo.
struct v8_layout {
    __u16 instance_type;
    __u16 first_function_type;
    __u16 last_function_type;
    __u16 shared_info;
};

// Keyed by trace. Only the parts for the trace's runtimes are filled in.
struct runtime_layout {
    struct python_layout python;
    struct hotspot_layout hotspot;
    struct v8_layout v8;
};
