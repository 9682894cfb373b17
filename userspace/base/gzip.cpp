#include "base/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <limits>
#include <memory>

#include "base/error.h"
#include "base/units.h"

namespace heaptap {
namespace {

constexpr int kGzipWindowBits = MAX_WBITS + 16;
constexpr int kMemoryLevel = 8;
constexpr std::size_t kChunkBytes = std::size_t{1} << 16U;

using StreamGuard = std::unique_ptr<z_stream, int (*)(z_stream*)>;

z_stream stream_over(std::string_view data) {
    if (data.size() > std::numeric_limits<uInt>::max()) throw Error("gzip data is limited to 4 GiB");
    z_stream stream{};
    stream.next_in = reinterpret_cast<const Bytef*>(data.data());
    stream.avail_in = data.size();
    return stream;
}

/// Runs one step of `inflate` or `deflate`, appending to `output`.
int advance(z_stream& stream, int (*step)(z_stream*, int), int flush, std::string& output) {
    output.resize(output.size() + kChunkBytes);
    stream.next_out = reinterpret_cast<Bytef*>(&output[output.size() - kChunkBytes]);
    stream.avail_out = kChunkBytes;
    const int status = step(&stream, flush);
    output.erase(output.size() - stream.avail_out);
    return status;
}

}  // namespace

bool is_gzip(std::string_view data) { return data.starts_with("\x1f\x8b"); }

std::string gzip(std::string_view data) {
    z_stream stream = stream_over(data);
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindowBits, kMemoryLevel, Z_DEFAULT_STRATEGY) != Z_OK) {
        throw std::bad_alloc();
    }
    const StreamGuard guard(&stream, deflateEnd);
    std::string packed;
    while (advance(stream, deflate, Z_FINISH, packed) == Z_OK) continue;
    return packed;
}

std::string gunzip(std::string_view data, std::size_t limit) {
    z_stream stream = stream_over(data);
    if (inflateInit2(&stream, kGzipWindowBits) != Z_OK) throw std::bad_alloc();
    const StreamGuard guard(&stream, inflateEnd);
    std::string text;
    while (true) {
        const int status = advance(stream, inflate, Z_NO_FLUSH, text);
        if (text.size() > limit) {
            throw Error("it unpacks to more than the limit of {}", format_bytes(static_cast<double>(limit)));
        }
        if (status == Z_STREAM_END && stream.avail_in == 0) return text;
        if (status == Z_STREAM_END) {
            inflateReset(&stream);  // a gzip file may hold several members
        } else if (status == Z_BUF_ERROR) {
            throw Error("the gzip data is cut short after {} bytes; copy the file again", data.size());
        } else if (status != Z_OK) {
            throw Error("the gzip data is damaged near byte {}; copy the file again", data.size() - stream.avail_in);
        }
    }
}

}  // namespace heaptap
