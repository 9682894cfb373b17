// jemalloc, and the copies of it in Redis, Valkey, Arrow, DuckDB and Rust programs.
#pragma once

#include "heap/allocators/allocator.h"

namespace heaptap::jemalloc {

Allocator describe();

}  // namespace heaptap::jemalloc
