// libjvm exports tables of its own types and members for debuggers: src/hotspot/share/runtime/vmStructs.cpp.
#include <map>

#include "runtimes/hotspot/hotspot.h"

namespace heaptap::hotspot {
namespace {

constexpr int kFirstVersion = 17;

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
    /// The first of the names that it has.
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
    /// From the file, since the process has no reason to have those pages in memory.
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

hotspot_layout read_layout(VmTables& vm) {
    const std::uint64_t interpreter = vm.word(vm["AbstractInterpreter::_code"]);
    hotspot_layout layout{.interpreter_start = vm.word(interpreter + vm["StubQueue::_stub_buffer"]),
                          .block_header_bytes = static_cast<std::uint32_t>(vm["HeapBlock"]),
                          .frame_words = static_cast<std::uint16_t>(vm["CodeBlob::_frame_size"]),
                          .const_method = static_cast<std::uint16_t>(vm["Method::_constMethod"]),
                          .const_method_bytes = static_cast<std::uint32_t>(vm["ConstMethod"])};
    layout.interpreter_end =
        layout.interpreter_start + static_cast<std::uint32_t>(vm.word(interpreter + vm["StubQueue::_buffer_limit"]));
    const std::uint64_t list = vm.word(vm["CodeCache::_heaps"]);
    const auto count = static_cast<std::uint32_t>(vm.word(list + vm["GrowableArrayBase::_len"]));
    const std::uint64_t heaps = vm.word(list + vm["GrowableArray<int>::_data"]);
    for (std::uint64_t index = 0; index < std::min<std::uint32_t>(count, HOTSPOT_CODE_HEAPS); index++) {
        const std::uint64_t heap = vm.word(heaps + 8 * index);
        const std::uint64_t start = vm["VirtualSpace::_low_boundary"];
        layout.heaps[index] = {.start = vm.word(heap + vm["CodeHeap::_memory"] + start),
                               .end = vm.word(heap + vm["CodeHeap::_memory"] + vm["VirtualSpace::_high_boundary"]),
                               .segment_map = vm.word(heap + vm["CodeHeap::_segmap"] + start)};
        layout.segment_shift = vm.word(heap + vm["CodeHeap::_log2_segment_size"]) % 32;
    }
    return layout;
}

void read_fields(VmTables& vm, std::span<std::int32_t, kFields> fields) {
    const auto set = [&](Field field, std::initializer_list<const char*> names) {
        fields[field] = static_cast<std::int32_t>(vm.find(names).value_or(-1));
    };
    fields[kMajorVersion] = static_cast<std::int32_t>(vm.word(vm["Abstract_VM_Version::_vm_major_version"]));
    set(kBlobHeaderSize, {"CodeBlob::_header_size"});
    set(kNmethodBytes, {"nmethod"});
    set(kMethod, {"nmethod::_method", "CompiledMethod::_method"});
    set(kConstants, {"ConstMethod::_constants"});
    set(kConstMethodSize, {"ConstMethod::_constMethod_size"});
    set(kConstMethodFlags, {"ConstMethod::_flags", "ConstMethod::_flags._flags"});
    set(kCodeSize, {"ConstMethod::_code_size"});
    set(kNameIndex, {"ConstMethod::_name_index"});
    set(kPoolBytes, {"ConstantPool"});
    set(kPoolHolder, {"ConstantPool::_pool_holder"});
    set(kSourceFileIndex, {"ConstantPool::_source_file_name_index"});
    set(kClassName, {"Klass::_name"});
    set(kSymbolLength, {"Symbol::_length"});
    set(kSymbolBody, {"Symbol::_body"});
    set(kPcDescBytes, {"PcDesc"});
    set(kScopesPcsOffset, {"nmethod::_scopes_pcs_offset"});
    set(kCodeBegin, {"CodeBlob::_code_begin"});
    set(kScopesDataBegin, {"CompiledMethod::_scopes_data_begin"});
    set(kDependenciesOffset, {"nmethod::_dependencies_offset"});
    set(kCodeOffset, {"CodeBlob::_code_offset"});
    set(kImmutableData, {"nmethod::_immutable_data"});
    set(kScopesDataOffset, {"nmethod::_scopes_data_offset"});
    set(kDataOffset, {"CodeBlob::_data_offset"});
    set(kMetadataOffset, {"nmethod::_metadata_offset"});
    set(kMutableData, {"CodeBlob::_mutable_data"});
    set(kRelocationSize, {"CodeBlob::_relocation_size"});
}

}  // namespace

RuntimeDescription describe(const LoadedRuntime& runtime) {
    using State = RuntimeDescription::State;
    VmTables vm(runtime);
    // The loader's constructors fill the tables. The stub through which C calls Java is made after the code cache.
    if (vm.empty()) return {.state = State::Starting};
    const bool has_stubs = vm.word(vm["StubRoutines::_call_stub_return_address"]) != 0;
    RuntimeDescription description{.state = State::Readable, .layout = {.hotspot = read_layout(vm)}};
    const auto fields = std::span(description.fields).first<kFields>();
    read_fields(vm, fields);
    if (vm.lacked_any() || std::ranges::count(fields.first(kFirstOptional), -1) != 0) return {};
    if (!has_stubs || description.layout.hotspot.interpreter_start == 0) return {.state = State::Starting};
    return fields[kMajorVersion] >= kFirstVersion ? description : RuntimeDescription{};
}

}  // namespace heaptap::hotspot
