#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "base/error.h"
#include "binary/elf/elf_file.h"

// libFuzzer calls this with each input.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data,  // NOLINT(readability-identifier-naming)
                                      std::size_t size);

namespace heaptap::fuzz {

inline void require(bool holds, const char* promise) {
    if (holds) return;
    std::fprintf(stderr, "broken promise: %s\n", promise);
    std::abort();
}

inline Fd as_file(const std::uint8_t* data, std::size_t size) {
    Fd file(memfd_create("input", MFD_CLOEXEC));
    require(pwrite(file.get(), data, size, 0) == static_cast<ssize_t>(size), "the input fits in memory");
    return file;
}

/// Null if the input is refused.
inline std::shared_ptr<const ElfFile> as_elf(const std::uint8_t* data, std::size_t size) {
    try {
        return std::make_shared<const ElfFile>(as_file(data, size), "/nonexistent/input");
    } catch (const Error&) {
        return nullptr;
    }
}

}  // namespace heaptap::fuzz
