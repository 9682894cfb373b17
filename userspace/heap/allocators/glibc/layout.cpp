#include "heap/allocators/glibc/layout.h"

#include <fmt/format.h>

#include <future>
#include <numeric>

#include "base/units.h"
#include "heap/allocators/glibc/caches.h"
#include "heap/allocators/glibc/chain.h"
#include "heap/allocators/glibc/mapped.h"

namespace heaptap::glibc {
namespace {

/// Steps through a sorted list of chunks along with the walk.
class ListCursor {
  public:
    ListCursor(const std::vector<std::uint64_t>& chunks, std::uint64_t from)
        : at_(std::ranges::lower_bound(chunks, from)), end_(chunks.end()) {}

    bool has(std::uint64_t chunk) {
        while (at_ != end_ && *at_ < chunk) ++at_;
        return at_ != end_ && *at_ == chunk;
    }

  private:
    std::vector<std::uint64_t>::const_iterator at_;
    std::vector<std::uint64_t>::const_iterator end_;
};

/// Joins chunks of equal size into runs, and free chunks into the ranges that malloc_trim would see after coalescing.
class PieceReporter {
  public:
    PieceReporter(HeapVisitor& visitor, bool is_main_arena) : visitor_(visitor), is_main_arena_(is_main_arena) {}

    void used(std::uint64_t chunk, std::uint64_t size) {
        if (free_.start != free_.end || run_count_ == runs_.size()) flush();
        // Without a branch, which mixed sizes would mispredict.
        const std::uint32_t before = last_count_ & -static_cast<std::uint32_t>(size == last_size_);
        run_count_ += before == 0 ? 1 : 0;
        last_size_ = size;
        last_count_ = before + 1;
        runs_[run_count_ - 1] = {chunk + kHeader - before * size, size - kWord, size, last_count_};
    }

    void free(AddressRange range, bool is_top) {
        if (free_.start == free_.end) {
            flush();
            free_.start = range.start;
        }
        free_.end = range.end;
        ends_with_top_ = is_top;
    }

    void flush() {
        if (run_count_ != 0) visitor_.used(std::span(runs_).first(std::exchange(run_count_, 0)));
        last_count_ = 0;
        if (free_.start != free_.end) report_free(std::exchange(free_, {}));
    }

  private:
    // mtrim() gives back the whole pages of each free chunk, past its links; of the top chunks, only the main arena's.
    void report_free(AddressRange range) {
        constexpr std::uint64_t kLinksEnd = 48;
        const std::uint64_t start = (range.start + kLinksEnd + page_mask_) & ~page_mask_;
        const std::uint64_t end = range.end & ~page_mask_;
        if (start >= end || (ends_with_top_ && !is_main_arena_)) return visitor_.free(range, FreeKind::Pinned, 0);
        visitor_.free({range.start, start}, FreeKind::Pinned, 0);
        visitor_.free({start, end}, FreeKind::Releasable, 0);
        if (end < range.end) visitor_.free({end, range.end}, FreeKind::Pinned, 0);
    }

    HeapVisitor& visitor_;
    bool is_main_arena_;
    std::uint64_t page_mask_ = system_page_bytes() - 1;
    std::vector<BlockRun> runs_ = std::vector<BlockRun>(256);
    std::size_t run_count_ = 0;
    std::uint64_t last_size_ = 0;  // of the last run
    std::uint32_t last_count_ = 0;
    AddressRange free_;
    bool ends_with_top_ = false;
};

/// One walk of the arenas. A thread's cache is a chunk like any other, and may come after the chunks that it holds, so
/// pieces are gathered in batches. A second thread gathers the next batch while the current one is reported.
class ArenaWalk {
  public:
    ArenaWalk(MemoryReader& memory, HeapVisitor& visitor, const std::vector<Segment>& segments,
              std::vector<std::uint64_t>& thread_caches)
        : visitor_(visitor),
          segments_(segments),
          thread_caches_(thread_caches),
          window_(memory),
          lists_(memory, segments) {}

    void run(const MainArena& main, const std::vector<Arena>& arenas) {
        for (const Arena& arena : arenas) lists_.add_fast_bins(main, arena, fast_chunks_);
        std::ranges::sort(fast_chunks_);
        // Most caches are the first chunk of an arena.
        for (const Segment& segment : segments_) {
            if (segment.arena != ArenaId{0}) thread_caches_.push_back(segment.first_chunk);
        }
        Batch next;
        for (gather(batch_); next_segment_ < segments_.size(); std::swap(batch_, next)) {
            auto gathering = std::async(std::launch::async, [&] { gather(next); });
            report_batch();
            gathering.get();
        }
        report_batch();
        for (const std::uint64_t cache : thread_caches_) visitor_.table({cache + kHeader, cache + 2 * kHeader});
    }

  private:
    // Chunks are reported this many at a time. In a process's first walk, cached chunks count as used if their cache
    // lies in a later batch and is not the first chunk of an arena.
    static constexpr std::size_t kMaxPieces = 1 << 18;

    struct Stretch {
        const Segment* segment;
        std::uint64_t address;
        std::size_t first_piece;
        std::size_t end_piece;
    };
    struct alignas(128) Batch {
        std::vector<Piece> pieces;
        std::vector<Stretch> stretches;
    };

    void gather(Batch& batch) {
        batch.pieces.clear();
        batch.stretches.clear();
        while (next_segment_ < segments_.size() && batch.pieces.size() < kMaxPieces) {
            const Segment& segment = segments_[next_segment_];
            const std::uint64_t start = std::max(next_chunk_, segment.first_chunk);
            const std::size_t first = batch.pieces.size();
            next_chunk_ = read_pieces(window_, segment, start, batch.pieces, kMaxPieces);
            batch.stretches.push_back({&segment, start, first, batch.pieces.size()});
            if (next_chunk_ < segment.end) continue;
            next_segment_++;
            next_chunk_ = 0;
        }
    }

    [[nodiscard]] std::span<const Piece> pieces_of(const Stretch& stretch) const {
        return std::span(batch_.pieces).subspan(stretch.first_piece, stretch.end_piece - stretch.first_piece);
    }

    std::vector<std::uint64_t> read_thread_caches() {
        std::vector<std::uint64_t> chunks;
        std::ranges::sort(thread_caches_);
        thread_caches_.erase(std::unique(thread_caches_.begin(), thread_caches_.end()), thread_caches_.end());
        std::vector<std::uint64_t> found;
        for (const Stretch& stretch : batch_.stretches) {
            std::uint64_t address = stretch.address;
            for (const Piece piece : pieces_of(stretch)) {
                if (is_size_of_thread_cache(piece.size()) && piece.state() == Piece::State::Used &&
                    !std::ranges::binary_search(thread_caches_, address) && lists_.add_thread_cache(address, chunks)) {
                    found.push_back(address);
                }
                address += piece.size();
            }
        }
        std::erase_if(thread_caches_, [&](std::uint64_t cache) { return !lists_.add_thread_cache(cache, chunks); });
        thread_caches_.insert(thread_caches_.end(), found.begin(), found.end());
        std::ranges::sort(chunks);
        return chunks;
    }

    void report_batch() {
        const std::vector<std::uint64_t> cached_chunks = read_thread_caches();
        for (const Stretch& stretch : batch_.stretches) {
            const Segment& segment = *stretch.segment;
            if (stretch.address == segment.first_chunk) {
                visitor_.region(segment, segment.arena);
                if (segment.start < segment.first_chunk) visitor_.table({segment.start, segment.first_chunk});
                if (segment.end < segment.reserved_end) visitor_.table({segment.end, segment.reserved_end});
            }
            report(stretch, cached_chunks);
        }
    }

    [[gnu::flatten]] void report(const Stretch& stretch, const std::vector<std::uint64_t>& cached_chunks) {
        PieceReporter reporter(visitor_, stretch.segment->arena == ArenaId{0});
        ListCursor cached(cached_chunks, stretch.address);
        ListCursor fast(fast_chunks_, stretch.address);
        AddressRange range{0, stretch.address};
        for (const Piece piece : pieces_of(stretch)) {
            range = {range.end, range.end + piece.size()};
            const Piece::State state = piece.state();
            const bool seems_used = state == Piece::State::Used && !fast.has(range.start);
            if (seems_used && !cached.has(range.start)) {
                reporter.used(range.start, piece.size());
            } else if (seems_used) {
                reporter.flush();
                visitor_.free(range, FreeKind::Cached, piece.size());
            } else if (state == Piece::State::Unreadable) {
                reporter.flush();
                visitor_.unreadable(range, "its headers were changing, overwritten or swapped out");
            } else if (state == Piece::State::Fence) {
                reporter.flush();
            } else {
                reporter.free(range, state == Piece::State::Top);
            }
        }
        reporter.flush();
    }

    HeapVisitor& visitor_;
    const std::vector<Segment>& segments_;
    std::vector<std::uint64_t>& thread_caches_;
    ChunkWindow window_;
    CacheLists lists_;
    std::vector<std::uint64_t> fast_chunks_;
    Batch batch_;
    std::size_t next_segment_ = 0;
    std::uint64_t next_chunk_ = 0;
};

class GlibcLayout final : public HeapLayout {
  public:
    explicit GlibcLayout(const MainArena& main) : main_(main) {}

    [[nodiscard]] std::string_view name() const override { return "glibc"; }
    [[nodiscard]] std::uint64_t identity() const override { return main_.address; }

    void walk(MemoryReader& memory, HeapVisitor& visitor) override {
        const std::vector<Arena> arenas = read_arenas(memory, main_);
        const std::vector<Segment> segments = find_segments(memory, main_, arenas);
        mapped_chunks_ = find_mapped_chunks(memory, main_, segments, mapped_chunks_);
        visitor.table({main_.address, main_.address + main_.state_bytes});
        ArenaWalk(memory, visitor, segments, thread_caches_).run(main_, arenas);
        for (const MappedChunk& chunk : mapped_chunks_) {
            visitor.region(chunk, ArenaId{0});
            visitor.used(std::array{BlockRun{chunk.block, chunk.end - chunk.block, chunk.end - chunk.start}});
        }
    }

    [[nodiscard]] std::vector<std::string> advice(const HeapTotals& totals) const override {
        const auto matters = [&](std::uint64_t bytes) { return bytes >= 4 << 20 && bytes >= totals.used_bytes / 10; };
        const auto words = [](std::uint64_t bytes) { return format_bytes(static_cast<double>(bytes)); };
        std::vector<std::string> advice;
        if (matters(totals.releasable_bytes)) {
            advice.push_back(fmt::format("A call of malloc_trim(0) would return {}.", words(totals.releasable_bytes)));
        }
        std::vector<std::uint64_t> by_arena = totals.free_bytes_by_arena;
        std::ranges::sort(by_arena, std::greater());
        const auto rest = by_arena.begin() + std::min<std::ptrdiff_t>(2, std::ssize(by_arena));
        if (const auto bytes = std::accumulate(rest, by_arena.end(), std::uint64_t{0}); matters(bytes)) {
            advice.push_back(
                fmt::format("Free memory is spread over {} arenas, and a thread reuses only its own. "
                            "MALLOC_ARENA_MAX=2 may save up to {}, at the cost of more waiting for locks.",
                            by_arena.size(), words(bytes)));
        }
        return advice;
    }

  private:
    MainArena main_;
    std::vector<std::uint64_t> thread_caches_;
    std::vector<MappedChunk> mapped_chunks_;
};

}  // namespace

std::vector<std::unique_ptr<HeapLayout>> find_heaps(MemoryReader& memory) {
    std::vector<std::unique_ptr<HeapLayout>> heaps;
    for (const MainArena& main : find_main_arenas(memory)) heaps.push_back(std::make_unique<GlibcLayout>(main));
    return heaps;
}

}  // namespace heaptap::glibc
