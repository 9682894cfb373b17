#include "trace/kernel/table.h"

#include <bpf/bpf.h>

#include <cerrno>
#include <thread>

#include "base/error.h"

namespace heaptap {

bool RawTable::put(const void* key, const void* value) const {
    // Retry, since the kernel allocates entries from a small cache that it refills a moment later.
    constexpr int kAttempts = 10;
    for (int attempt = 0; attempt < kAttempts; attempt++) {
        const int result = bpf_map_update_elem(map_, key, value, BPF_ANY);
        if (result != -ENOMEM && result != -EBUSY) return result == 0;
        std::this_thread::sleep_for(std::chrono::microseconds(100 << attempt));
    }
    return false;
}

bool RawTable::get(const void* key, void* value) const { return bpf_map_lookup_elem(map_, key, value) == 0; }

void RawTable::erase(const void* key) const { bpf_map_delete_elem(map_, key); }

void RawTable::for_each(const std::function<void(const void*, const void*)>& visit) const {
    constexpr __u32 kBatch = 4096;
    std::vector<std::byte> keys(kBatch * key_size_);
    std::vector<std::byte> values(kBatch * value_size_);
    __u32 bucket = 0;
    for (int result = 0; result == 0;) {
        __u32 count = kBatch;
        result = bpf_map_lookup_batch(map_, &bucket, &bucket, keys.data(), values.data(), &count, nullptr);
        // ENOENT comes with the last batch.
        if (result != 0 && result != -ENOENT) throw Error("cannot read a BPF table: {}", errno_text(-result));
        for (std::size_t index = 0; index < count; index++)
            visit(&keys[index * key_size_], &values[index * value_size_]);
    }
}

}  // namespace heaptap
