#pragma once

#include "heap/looks/helper/opener_link.h"

namespace heaptap::looks {

/// A running process, as the walker gets it from the opener. Thread-safe.
class RemoteAccess final : public ProcessAccess {
  public:
    explicit RemoteAccess(OpenerLink& opener) : opener_(opener) {}

    /// Call first in each look. Returns an errno, or 0.
    int open(std::optional<LookAllowance> allowance);
    /// Call last in each look.
    void close();

    [[nodiscard]] int memory() const override { return memory_.get(); }
    [[nodiscard]] int page_map() const override { return page_map_.get(); }
    std::vector<Mapping> mappings() override { return fetch<std::vector<Mapping>>(Need::What::Mappings); }
    /// Read once in a look: the kernel holds a mapping's lock while it counts its pages, for 10 ms a GiB.
    std::vector<SizedRange> sizes() override;
    std::vector<ThreadState> threads() override { return fetch<std::vector<ThreadState>>(Need::What::Threads); }
    /// Read only once in a look if the process has so many descriptors that it is slow.
    KernelRoots kernel_roots() override;
    std::optional<std::uint64_t> cpu_nanoseconds() override {
        return fetch<std::optional<std::uint64_t>>(Need::What::CpuTime);
    }
    /// Reading holdings takes a system call per descriptor, so the result is cached for longer the slower it was.
    std::vector<Holding> holdings() override;
    [[nodiscard]] std::uint64_t holdings_read() const { return holdings_read_; }
    int program_file(const Mapping& mapping) override { return opener_.program_file(mapping, Need::What::Program); }
    void copy_pages(std::uint64_t address, std::span<std::byte> into, std::uint64_t limit,
                    const RunVisitor& missed) override;

    Identity subject() { return fetch<Identity>(Need::What::Identity); }

  private:
    template <typename Value>
    Value fetch(Need::What what) {
        const Fd file = opener_.ask({.what = what});
        auto listing = file ? wire::decode<Listing<Value>>(read_exchange(file.get(), 0)) : std::nullopt;
        if (!listing) return Value();
        meter().add(listing->use);
        return std::move(listing->value);
    }

    void keep_to_allowance();

    OpenerLink& opener_;
    std::optional<LookAllowance> allowance_;
    Instant opened_;
    Fd memory_;
    Fd page_map_;
    std::mutex mutex_;
    std::optional<std::vector<SizedRange>> sizes_;
    std::optional<KernelRoots> slow_roots_;
    std::vector<Holding> holdings_;
    std::uint64_t holdings_read_ = 0;
    Instant holdings_due_;
};

}  // namespace heaptap::looks
