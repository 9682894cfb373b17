// libjvm exports tables of its own types and members for debuggers: src/hotspot/share/runtime/vmStructs.cpp.
#pragma once

#include <map>

#include "heap/runtimes/runtime.h"

namespace heaptap::hotspot {

/// `Type::member` gives an offset, or the address of a static member; `Type` gives its size.
class VmTables {
  public:
    explicit VmTables(const LoadedRuntime& runtime) : runtime_(runtime), symbols_(runtime.file) {
        const std::uint64_t member_name = exported("StructEntryFieldNameOffset");
        const std::uint64_t is_static = exported("StructEntryIsStaticOffset");
        const std::uint64_t address = exported("StructEntryAddressOffset");
        const std::uint64_t offset = exported("StructEntryOffsetOffset");
        for_each_entry("Struct", [&](std::uint64_t entry, const std::string& type) {
            const bool has_address = static_cast<std::uint32_t>(word(entry + is_static)) != 0;
            values_[type + "::" + text(word(entry + member_name))] = word(entry + (has_address ? address : offset));
        });
        const std::uint64_t size = exported("TypeEntrySizeOffset");
        for_each_entry("Type",
                       [&](std::uint64_t entry, const std::string& type) { values_[type] = word(entry + size); });
    }

    [[nodiscard]] bool empty() const { return values_.empty(); }
    [[nodiscard]] bool lacked_any() const { return lacked_any_; }
    [[nodiscard]] std::uint64_t word(std::uint64_t address) const {
        return runtime_.memory.value_at<std::uint64_t>(address).value_or(0);
    }
    /// The value of the first of `names` that the tables have.
    [[nodiscard]] std::optional<std::uint64_t> find(std::initializer_list<const char*> names) const {
        for (const char* name : names) {
            if (const auto found = values_.find(name); found != values_.end()) return found->second;
        }
        return std::nullopt;
    }
    std::uint64_t operator[](const char* name) {
        const auto found = find({name});
        lacked_any_ |= !found;
        return found.value_or(0);
    }

  private:
    [[nodiscard]] std::uint64_t exported(const std::string& name) const {
        const auto symbol = symbols_.find("gHotSpotVM" + name);
        return symbol ? word(runtime_.bias + symbol->st_value) : 0;
    }
    /// Reads from the file, since those pages are unlikely to be resident in the process.
    [[nodiscard]] std::string text(std::uint64_t address) const {
        constexpr std::size_t kMaxLength = 256;
        return std::string(text_at(runtime_.file.loaded_bytes(address - runtime_.bias, kMaxLength), 0));
    }
    template <typename Visit>
    void for_each_entry(const std::string& table, const Visit& visit) const {
        constexpr std::uint64_t kMaxEntries = 10'000;
        const std::uint64_t first = exported(table + "s");
        const std::uint64_t stride = exported(table + "EntryArrayStride");
        const std::uint64_t type_name = exported(table + "EntryTypeNameOffset");
        for (std::uint64_t index = 0; stride != 0 && index < kMaxEntries; index++) {
            const std::string type = text(word(first + index * stride + type_name));
            if (type.empty()) return;
            visit(first + index * stride, type);
        }
    }

    const LoadedRuntime& runtime_;
    DefinedSymbols symbols_;
    std::map<std::string, std::uint64_t> values_;
    bool lacked_any_ = false;
};

}  // namespace heaptap::hotspot
