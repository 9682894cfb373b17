// The format is that of fs/binfmt_elf.c, which gcore follows. gcore puts the notes last, and leaves out the segments
// of files that were not written to.
#include "system/process/core_layout.h"

#include <elf.h>
#include <sys/procfs.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "base/address_range.h"
#include "base/bytes.h"
#include "base/error.h"
#include "system/arch/cpu.h"

namespace heaptap {
namespace {

constexpr std::uint64_t kHighestAddress = std::uint64_t{1} << 63U;

template <typename Text>
std::string bounded_text(const Text& text) {
    return {std::begin(text), std::ranges::find(text, '\0')};
}

bool is_shared_memory(std::string_view path) {
    return std::ranges::any_of(std::array{"/dev/zero", "/dev/shm/", "/memfd:", "/SYSV"},
                               [&](const char* start) { return path.starts_with(start); });
}

class CoreParser {
  public:
    explicit CoreParser(int file) : file_(file) {
        struct stat status {};
        if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) throw Error("it is not a regular file");
        size_ = status.st_size;
    }

    CoreLayout parse() && {
        std::uint64_t notes_offset = 0;
        for (const Elf64_Phdr& segment : program_headers()) {
            const std::uint64_t present = std::min(segment.p_filesz, size_ - std::min(segment.p_offset, size_));
            layout_.missing_bytes += std::min(segment.p_filesz - present, kHighestAddress >> 21U);
            if (segment.p_type == PT_LOAD) add_segment(segment, present);
            if (segment.p_type == PT_LOAD && segment.p_offset < notes_offset) layout_.lists_all_mappings = false;
            if (segment.p_type == PT_NOTE) {
                notes_offset = segment.p_offset;
                const std::uint64_t taken = std::min(present, CoreLayout::kMaxNoteBytes - note_bytes_);
                note_bytes_ += taken;
                read_notes(bytes(segment.p_offset, taken));
            }
        }
        join_files();
        for (auto& [start, segment] : segments_) {
            if (!layout_.mappings.empty() && layout_.mappings.back().end > start) continue;
            name_by_auxiliary_vector(segment.mapping);
            layout_.mappings.push_back(std::move(segment.mapping));
            layout_.contents.push_back(segment.contents);
        }
        if (layout_.mappings.empty()) throw Error("it holds no memory");
        return std::move(layout_);
    }

  private:
    struct Loaded {
        Mapping mapping;
        CoreLayout::Contents contents;
    };

    /// Returns fewer bytes at the end of the file.
    [[nodiscard]] ByteBuffer bytes(std::uint64_t offset, std::uint64_t count) const {
        ByteBuffer buffer(std::min(count, size_ - std::min(offset, size_)));
        buffer.resize(std::max<ssize_t>(pread(file_, buffer.data(), buffer.size(), static_cast<off_t>(offset)), 0));
        return buffer;
    }

    template <typename Value>
    [[nodiscard]] Value value(std::uint64_t offset) const {
        return ByteReader(bytes(offset, sizeof(Value))).read<Value>();
    }

    [[nodiscard]] std::vector<Elf64_Phdr> program_headers() const {
        const auto header = value<Elf64_Ehdr>(0);
        if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
            throw Error("it is not a core file; unpack a compressed one first, as `coredumpctl dump -o FILE` does");
        }
        if (header.e_type != ET_CORE) throw Error("it is a program or library, not a core file");
        if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != kElfMachine) {
            throw Error("it is from another kind of machine; this heaptap reads only {} cores", kCpuName);
        }
        const std::uint64_t count =
            header.e_phnum == PN_XNUM ? value<Elf64_Shdr>(header.e_shoff).sh_info : header.e_phnum;
        if (count > CoreLayout::kMaxMappings) throw Error("it has more than {} segments", CoreLayout::kMaxMappings);
        const ByteBuffer table = bytes(header.e_phoff, count * sizeof(Elf64_Phdr));
        if (table.size() < count * sizeof(Elf64_Phdr)) throw Error("it is cut short within its headers");
        std::vector<Elf64_Phdr> segments(count);
        ByteReader reader(table);
        for (Elf64_Phdr& segment : segments) segment = reader.read<Elf64_Phdr>();
        return segments;
    }

    void add_segment(const Elf64_Phdr& segment, std::uint64_t present) {
        if (segment.p_memsz == 0 || segment.p_vaddr >= kHighestAddress) return;
        if (segment.p_memsz >= kHighestAddress - segment.p_vaddr) return;
        segments_[segment.p_vaddr] = {{.start = segment.p_vaddr,
                                       .end = segment.p_vaddr + segment.p_memsz,
                                       .executable = (segment.p_flags & PF_X) != 0,
                                       .writable = (segment.p_flags & PF_W) != 0,
                                       .readable = (segment.p_flags & PF_R) != 0},
                                      {.offset = segment.p_offset,
                                       .bytes = std::min(present, segment.p_memsz),
                                       .is_cut = present < segment.p_filesz}};
    }

    void read_notes(ByteSpan notes) {
        for (ByteReader reader(notes); !reader.at_end();) {
            const auto note = reader.read<Elf64_Nhdr>();
            const ByteSpan owner = reader.take(note.n_namesz);
            reader.align(4);
            ByteReader body(reader.take(note.n_descsz));
            reader.align(4);
            if (reader.failed() || text_at(owner, 0) != "CORE") continue;
            if (note.n_type == NT_PRSTATUS) add_thread(body.read<elf_prstatus>());
            if (note.n_type == NT_PRPSINFO) describe_process(body.read<elf_prpsinfo>());
            if (note.n_type == NT_FILE) read_file_list(body);
            while (note.n_type == NT_AUXV && !body.at_end() && auxiliary_.size() < 256) {
                const auto entry = body.read<Elf64_auxv_t>();
                auxiliary_[entry.a_type] = entry.a_un.a_val;  // NOLINT(cppcoreguidelines-pro-type-union-access)
            }
        }
    }

    void add_thread(const elf_prstatus& status) {
        if (layout_.threads.size() == ProcAccess::kMaxThreads) return;
        layout_.threads.push_back({.id = Pid{status.pr_pid},
                                   .stack_pointer = status.pr_reg[kCoreStackPointer],
                                   .instruction_pointer = status.pr_reg[kCoreInstructionPointer],
                                   .registers = {std::begin(status.pr_reg), std::end(status.pr_reg)}});
    }

    void describe_process(const elf_prpsinfo& process) {
        layout_.pid = Pid{std::max(process.pr_pid, 0)};
        layout_.comm = bounded_text(process.pr_fname);
        layout_.command = bounded_text(process.pr_psargs);
    }

    void read_file_list(ByteReader body) {
        const auto count = body.read<std::uint64_t>();
        const auto offset_unit = body.read<std::uint64_t>();
        if (count > CoreLayout::kMaxMappings - files_.size()) return;
        ByteReader ranges(body.take(count * 3 * sizeof(std::uint64_t)));
        while (!ranges.at_end()) {
            Mapping file{.start = ranges.read<std::uint64_t>(), .end = ranges.read<std::uint64_t>()};
            file.file_offset = ranges.read<std::uint64_t>() * offset_unit;
            const std::string_view path = body.text();
            if (body.failed()) return;
            file.path = without_deleted_mark(path);
            file.deleted = file.path.size() != path.size();
            file.shared = is_shared_memory(path);
            if (file.start < file.end && file.end < kHighestAddress) files_.push_back(std::move(file));
        }
    }

    /// Decides by the mapped file's program headers, which the core holds at `first`.
    [[nodiscard]] bool is_code(const CoreLayout::Contents& first, std::uint64_t file_offset) const {
        constexpr std::uint64_t kMaxHeaders = 64;
        const ByteBuffer start = bytes(first.offset, std::min<std::uint64_t>(first.bytes, 4096));
        const auto header = ByteReader(start).read<Elf64_Ehdr>();
        ByteReader reader(start);
        reader.take(header.e_phoff);
        for (std::uint64_t index = 0; index < std::min<std::uint64_t>(header.e_phnum, kMaxHeaders); index++) {
            const auto load = reader.read<Elf64_Phdr>();
            const bool starts_here = load.p_offset - file_offset < 4096;
            if (load.p_type == PT_LOAD && (load.p_flags & PF_X) != 0 && starts_here) return true;
        }
        return false;
    }

    void join_files() {
        std::map<std::string, std::uint64_t> inodes;
        std::map<std::string, CoreLayout::Contents> first_pages;
        for (Mapping& file : files_) {
            file.inode = inodes.try_emplace(file.path, inodes.size() + 1).first->second;
            const auto [entry, was_left_out] = segments_.try_emplace(file.start);
            Mapping& mapping = entry->second.mapping;
            if (file.file_offset == 0) first_pages[file.path] = entry->second.contents;
            file.executable = was_left_out ? is_code(first_pages[file.path], file.file_offset) : mapping.executable;
            if (!was_left_out) {
                file.end = mapping.end;
                file.writable = mapping.writable;
                file.readable = mapping.readable;
            }
            mapping = std::move(file);
        }
    }

    void name_by_auxiliary_vector(Mapping& mapping) {
        const auto holds = [&](int type) {
            return AddressRange{mapping.start, mapping.end}.contains(auxiliary_[type]);
        };
        if (holds(AT_PHDR)) layout_.program = mapping.path;
        if (mapping.inode == 0 && holds(AT_RANDOM)) mapping.path = "[stack]";
        if (mapping.inode == 0 && holds(AT_SYSINFO_EHDR)) mapping.path = "[vdso]";
    }

    int file_;
    std::uint64_t size_ = 0;
    std::uint64_t note_bytes_ = 0;
    CoreLayout layout_;
    std::map<std::uint64_t, Loaded> segments_;  // by address
    std::vector<Mapping> files_;
    std::map<std::uint64_t, std::uint64_t> auxiliary_;
};

}  // namespace

CoreLayout read_core_layout(int file) { return CoreParser(file).parse(); }

}  // namespace heaptap
