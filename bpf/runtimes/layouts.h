// Where each language runtime keeps the data needed to walk its frames. Each 16-bit member is an offset in bytes.
#pragma once

#include <linux/types.h>

#include "bpf/arch/frames.h"

enum runtime_kind { RUNTIME_NONE, RUNTIME_PYTHON, RUNTIME_HOTSPOT, RUNTIME_V8 };
#define RUNTIME_BIT(kind) (1U << (kind))

// A runtime's frame has a kind, and a value of this many bits.
enum { GENERATED_VALUE_BITS = 59 };

// The value of a Python frame: code object id, entry mark, and instruction position. The mark is set on the outermost
// frame of each call from C into the interpreter. A shim frame has the id 0 and only the mark.
enum { PYTHON_POSITION_BITS = 23, PYTHON_ENTRY_MARK = 1 << PYTHON_POSITION_BITS, PYTHON_CODE_SHIFT = 24 };

struct python_layout {
    __u64 interpreters;  // the address of the head of the interpreter list
    __u64 code_type;
    __u16 next_interpreter;
    __u16 first_thread;
    __u16 next_thread;
    __u16 thread_id;
    __u16 current_frame;
    __u16 has_c_frame;       // whether `current_frame` points to a record on the C stack
    __u16 frame_in_c_frame;  // the offset of the frame pointer in that record
    __u16 frame_bytes;
    __u16 previous_frame;
    __u16 code;
    __u16 position;
    __u16 entry_byte;
    __u8 least_entry_value;  // `entry_byte` is at least this in a frame called from C
    __u8 entry_is_shim;      // whether such a frame is an extra one, without code
    __u16 code_bytes;
    __u16 name;
    __u16 file;
    __u16 lines;
    __u16 first_line;
    __u16 bytecode;             // 0 where the position is an index, not a pointer
    __u16 bytecode_copies;      // in free-threaded builds from 3.14, where each thread runs its own copy; else 0
    __u16 copy_index;           // in a frame
    __u16 object_header_bytes;  // the header ends with the type, and a str's or bytes' length follows it
    __u16 ascii_header_bytes;
    __u8 string_kind_shift;  // in a string's state: 3 bits of character size, then `compact`, then `ascii`
    __u8 minor_version;
};

// The value of an interpreted Java frame: its Method's address divided by 8, then the bytecode index in the low bits.
// The value of a compiled frame is its code address.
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
    __u32 const_method_bytes;  // the bytecodes follow the ConstMethod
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
