#include "elf/debug_section.h"

#include <endian.h>
#include <zlib.h>

namespace heaptap {
namespace {

// Real debug data shrinks by a factor of 3 to 20, and a bomb by 1,000.
constexpr std::uint64_t kMaxCompressionRatio = 64;
constexpr std::uint64_t kChunkBytes = std::uint64_t{256} * 1024;

}  // namespace

DebugSection::DebugSection(const ElfFile& file, const Elf64_Shdr& header)
    : file_(&file), offset_(header.sh_offset), stored_size_(header.sh_size), size_(header.sh_size) {}

void DebugSection::expect_compressed(std::uint64_t header_size, std::uint64_t size) {
    compressed_ = true;
    offset_ += header_size;
    stored_size_ -= header_size;
    size_ = size;
}

std::optional<DebugSection> DebugSection::find(const ElfFile& file, std::string_view suffix) {
    const Elf64_Shdr* standard = file.section(std::string(".debug_").append(suffix));
    const Elf64_Shdr* header = standard != nullptr ? standard : file.section(std::string(".zdebug_").append(suffix));
    if (header == nullptr || header->sh_size > file.size()) return std::nullopt;
    DebugSection section(file, *header);
    if (standard != nullptr && (header->sh_flags & SHF_COMPRESSED) == 0) return section;

    const ByteBuffer start = file.read(header->sh_offset, std::min(header->sh_size, sizeof(Elf64_Chdr)), kChunkBytes);
    ByteReader reader(start);
    std::uint64_t size = 0;
    if (standard != nullptr) {
        const auto compression = reader.read<Elf64_Chdr>();
        if (compression.ch_type == ELFCOMPRESS_ZLIB) size = compression.ch_size;
    } else {
        reader.take(std::strlen("ZLIB"));
        size = be64toh(reader.read<std::uint64_t>());
    }
    if (size == 0 || (size > kMebibyte && size / kMaxCompressionRatio > header->sh_size)) return std::nullopt;
    section.expect_compressed(reader.position(), size);
    return section;
}

bool DebugSection::read_into(std::span<std::uint8_t> buffer) const {
    if (!compressed_) return file_->read_into(offset_, buffer);
    z_stream stream{};
    if (inflateInit(&stream) != Z_OK) return false;
    const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);
    stream.next_out = buffer.data();
    stream.avail_out = static_cast<uInt>(buffer.size());
    for (std::uint64_t done = 0; done < stored_size_; done += kChunkBytes) {
        ByteBuffer chunk = file_->read(offset_ + done, std::min(kChunkBytes, stored_size_ - done), kChunkBytes);
        stream.next_in = chunk.data();
        stream.avail_in = static_cast<uInt>(chunk.size());
        const int status = inflate(&stream, Z_NO_FLUSH);
        if (status != Z_OK) return status == Z_STREAM_END && stream.total_out == buffer.size();
    }
    return false;
}

}  // namespace heaptap
