#include "trace/files/helper/parser.h"

#include "base/error.h"
#include "binary/symbols/address_names.h"
#include "system/arch/cpu.h"

namespace heaptap {
namespace {

constexpr std::uint64_t kMaxCopyBytes = kMebibyte;
/// Past this, the remaining addresses are left to another question.
constexpr std::uint64_t kMaxLocationBytes = 16 * kMebibyte;

void check_machine(const ElfFile& file) {
    if (file.header().e_machine == kElfMachine && file.header().e_ident[EI_DATA] == ELFDATA2LSB) return;
    throw Error("{} is built for another machine (ELF machine {}); this heaptap traces only {} programs", file.path(),
                file.header().e_machine, kCpuName);
}

FileHeader header_of(const ElfFile& file) {
    FileHeader header{.build_id = file.build_id(), .is_go = file.is_go(), .runtimes = runtimes_in(file)};
    for (const Elf64_Phdr& load : file.segments()) {
        if (load.p_type != PT_LOAD || load.p_offset >= file.size()) continue;
        header.segments.push_back({.address = load.p_vaddr,
                                   .file_offset = load.p_offset,
                                   .size = std::min(load.p_filesz, file.size() - load.p_offset),
                                   .executable = (load.p_flags & PF_X) != 0});
    }
    return header;
}

// Package managers replace a file by renaming, which leaves the old one intact. Only a developer's unstripped build
// gets overwritten in place, so only such files are worth the memory of a copy.
ByteBuffer copy_if_small(const ElfFile& file) {
    if (file.size() > kMaxCopyBytes || file.section(".symtab") == nullptr) return {};
    const ByteSpan all = file.bytes(0, file.size());
    return {all.begin(), all.end()};
}

/// Has no list of mappings, so only resident pages can be read.
class OpenedMemory final : public ProcessAccess {
  public:
    explicit OpenedMemory(const Descriptors& files) : files_(files) {}

    [[nodiscard]] int memory() const override { return files_[Slot::Memory].get(); }
    [[nodiscard]] int page_map() const override { return files_[Slot::PageMap].get(); }
    std::vector<Mapping> mappings() override { return {}; }
    std::vector<SizedRange> sizes() override { return {}; }
    std::vector<ThreadState> threads() override { return {}; }

  private:
    const Descriptors& files_;
};

class Parser {
  public:
    Parser(int exchange, Descriptors files, int opener)
        : exchange_(exchange),
          opener_(opener),
          files_(std::move(files)),
          question_(wire::Decoder(read_exchange(exchange, 0)).next<Question>().value()) {}

    void run() {
        switch (question_.job) {
            case Question::Job::ReadHeader:
                read_header();
                return;
            case Question::Job::ReadFile:
                return read_file();
            case Question::Job::FindByBuildId:
                return find_file();
            case Question::Job::NameCode:
                return name_code();
            case Question::Job::NameJitCode:
                return answer(name_from_perf_map(files_[Slot::File].get(), question_.addresses));
            case Question::Job::DescribeRuntime:
                return describe_runtime();
            case Question::Job::NameRuntimeFrames:
                return name_runtime_frames();
        }
    }

  private:
    using File = std::shared_ptr<const ElfFile>;

    template <typename Value>
    void answer(const Value& value) {
        const ByteBuffer bytes = wire::encode(value);
        if (!append_to_exchange(exchange_, bytes)) throw Error("the answer is too long");
        answered_bytes_ += bytes.size();
    }

    Fd ask_for(const FileRequest& request, const Attachments& attachments = {}) const {
        return ask_opener(opener_, wire::encode(request), attachments).value();
    }

    [[nodiscard]] DebugSearch search() const {
        return {.open =
                    [this](SearchRoot where, const std::string& path) {
                        return ask_for({where, path});
                    },
                .directories = question_.debug_directories};
    }

    void hand_over(const DebugFiles& files) const {
        const auto number = [](const File& file) { return file ? file->fd() : -1; };
        ask_for({}, {{Slot::File, number(files.file)},
                     {Slot::DebugFile, number(files.debug_file)},
                     {Slot::SharedDebugFile, number(files.shared_debug_file)},
                     {Slot::Package, number(files.package)}});
    }

    File take_file(Slot slot) {
        return files_[slot] ? std::make_shared<const ElfFile>(std::move(files_[slot]), question_.path) : nullptr;
    }

    File read_header() {
        File file;
        try {
            file = take_file(Slot::File);
            check_machine(*file);
        } catch (const Error& error) {
            answer(FileHeader{.refusal = error.what()});
            return nullptr;
        }
        answer(header_of(*file));
        return file;
    }

    void read_file() {
        const File file = read_header();
        if (!file) return;
        answer(read_unwind_table(*file));
        answer(copy_if_small(*file));
        const DebugFiles found = question_.debug_data ? find_debug_files(file, search()) : DebugFiles{};
        hand_over(
            {.debug_file = found.debug_file, .shared_debug_file = found.shared_debug_file, .package = found.package});
        answer(question_.plans_probes ? plan_probes(*file, found.debug_file.get()) : FilePlan());
        const bool has_more_rules = found.debug_file && found.debug_file->debug_section("frame") != nullptr;
        answer(has_more_rules ? read_unwind_table(*file, found.debug_file.get()) : UnwindTable());
    }

    void find_file() {
        const File file = find_by_build_id(question_.build_id, search());
        if (!file) return;
        const DebugFiles found = find_debug_files(file, search());
        hand_over(found);
        answer(found.shared_debug_file ? "" : shared_debug_link(*file).build_id);
    }

    [[nodiscard]] const FrameReader& runtime() const {
        return frame_reader(static_cast<runtime_kind>(question_.runtime));
    }

    void describe_runtime() {
        const File file = take_file(Slot::File);
        ProcessMemory memory(std::make_shared<OpenedMemory>(files_));
        answer(runtime().describe({*file, question_.bias, memory}));
    }

    void name_runtime_frames() {
        ProcessMemory memory(std::make_shared<OpenedMemory>(files_));
        for (const std::uint64_t frame : question_.addresses) {
            SourceLocation location{runtime().name(question_.description, memory, frame)};
            if (location.frames.empty()) location.frames.emplace_back();
            answer(location);
            if (answered_bytes_ > kMaxLocationBytes) return;
        }
    }

    // Answer from the symbols first, so that those names survive if reading DWARF exceeds the limits.
    void name_code() {
        Symbolizer symbolizer({take_file(Slot::File), take_file(Slot::DebugFile), take_file(Slot::SharedDebugFile),
                               take_file(Slot::Package)},
                              search());
        for (const std::uint64_t address : question_.addresses) answer(symbolizer.locate_by_symbols(address));
        if (!question_.debug_data || !symbolizer.has_dwarf()) return;
        for (const std::uint64_t address : question_.addresses) {
            answer(symbolizer.locate(address));
            if (answered_bytes_ > kMaxLocationBytes) return;
        }
    }

    int exchange_;
    int opener_;
    Descriptors files_;
    Question question_;
    std::uint64_t answered_bytes_ = 0;
};

}  // namespace

SandboxExit answer_question(int exchange, Descriptors files, int opener) {
    try {
        Parser(exchange, std::move(files), opener).run();
        return kChildDone;
    } catch (const std::bad_alloc&) {
        return kChildOutOfMemory;
    } catch (const std::exception&) {
        return kChildFailed;
    }
}

}  // namespace heaptap
