#include "heap/runtimes/hotspot/hotspot.h"
#include "heap/runtimes/hotspot/vm_tables.h"

namespace heaptap::hotspot {
namespace {

constexpr int kFirstVersion = 17;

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
    // Static constructors fill the tables. The stub through which C calls Java is generated after the code cache.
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
