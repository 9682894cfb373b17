#include "binary/elf/embedded_symbols.h"

#include <lzma.h>

#include "base/error.h"

namespace heaptap {

SymbolTable read_embedded_symbols(const ElfFile& file) {
    constexpr std::uint64_t kMaxBytes = 128 * kMebibyte;
    const Elf64_Shdr* section = file.section(".gnu_debugdata");
    if (section == nullptr) return {};
    const ByteSpan packed = file.bytes(section->sh_offset, section->sh_size);
    for (std::uint64_t room = 8 * packed.size() + 4096; room <= kMaxBytes; room *= 2) {
        ByteBuffer plain(room);
        std::uint64_t memory_limit = kMaxBytes;
        std::size_t read = 0;
        std::size_t written = 0;
        const lzma_ret result = lzma_stream_buffer_decode(&memory_limit, 0, nullptr, packed.data(), &read,
                                                          packed.size(), plain.data(), &written, plain.size());
        if (result == LZMA_BUF_ERROR) continue;
        plain.resize(written);
        try {
            return SymbolTable::read_full(ElfFile(std::move(plain), file.path()));
        } catch (const Error&) {
            break;
        }
    }
    return {};
}

}  // namespace heaptap
