#include "frames/jit_names.h"

#include <vector>

#include "symbols/address_names.h"

namespace heaptap {

void JitNames::want(std::uint64_t address) {
    const std::scoped_lock lock(mutex_);
    names_.try_emplace(address);
}

void JitNames::refresh() {
    const std::scoped_lock reading(reading_);
    std::vector<std::uint64_t> nameless;
    {
        const std::scoped_lock lock(mutex_);
        for (const auto& [address, name] : names_) {
            if (!name) nameless.push_back(address);
        }
    }
    if (!root_ || nameless.empty()) return;
    AddressNames found = name_jit_addresses(root_.get(), inner_pid_, nameless);
    const std::scoped_lock lock(mutex_);
    for (std::size_t index = 0; index < nameless.size(); index++) names_[nameless[index]] = std::move(found[index]);
}

void JitNames::close() {
    refresh();
    const std::scoped_lock reading(reading_);
    root_.reset();
}

std::optional<std::string> JitNames::name(std::uint64_t address) const {
    const std::scoped_lock lock(mutex_);
    const auto found = names_.find(address);
    return found == names_.end() ? std::nullopt : found->second;
}

}  // namespace heaptap
