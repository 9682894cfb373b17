#pragma once

#include <map>
#include <mutex>

#include "heap/looks/messages.h"

namespace heaptap::looks {

/// The walker's side of its socket to the opener. Thread-safe.
class RemoteAccess final : public ProcessAccess {
  public:
    static constexpr std::size_t kMaxOpenPrograms = 256;

    /// Does not own the descriptors. For a core, only `opener` is valid.
    RemoteAccess(int opener, int memory, int page_map) : opener_(opener), memory_(memory), page_map_(page_map) {}

    [[nodiscard]] int memory() const override { return memory_; }
    [[nodiscard]] int page_map() const override { return page_map_; }
    std::vector<Mapping> mappings() override { return fetch<std::vector<Mapping>>(Need::What::Mappings); }
    std::vector<SizedRange> sizes() override { return fetch<std::vector<SizedRange>>(Need::What::Sizes); }
    std::vector<ThreadState> threads() override { return fetch<std::vector<ThreadState>>(Need::What::Threads); }
    KernelRoots kernel_roots() override { return fetch<KernelRoots>(Need::What::KernelRoots); }
    std::optional<std::uint64_t> cpu_nanoseconds() override {
        return fetch<std::optional<std::uint64_t>>(Need::What::CpuTime);
    }
    /// Reading holdings takes a system call per descriptor, so the result is cached for longer the slower it was.
    std::vector<Holding> holdings() override;
    [[nodiscard]] std::uint64_t holdings_read() const { return holdings_read_; }
    int program_file(const Mapping& mapping) override { return program_file(mapping, Need::What::Program); }

    int program_file(const Mapping& mapping, Need::What what);
    Identity subject() { return fetch<Identity>(Need::What::Identity); }
    /// The caller owns the returned descriptor.
    Fd ask(const Need& need);

  private:
    template <typename Value>
    Value fetch(Need::What what) {
        const Fd file = ask({.what = what});
        return file ? wire::decode<Value>(read_exchange(file.get(), 0)).value_or(Value()) : Value();
    }

    int opener_;
    int memory_;
    int page_map_;
    std::recursive_mutex mutex_;
    std::map<std::pair<std::uint64_t, std::string>, Fd> programs_;  // by inode and path
    std::size_t open_programs_ = 0;
    std::vector<Holding> holdings_;
    std::uint64_t holdings_read_ = 0;
    Instant holdings_due_;
};

}  // namespace heaptap::looks
