// The inspector's answers about files.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "binary/unwind/unwind_table.h"
#include "heap/runtimes/runtime.h"
#include "trace/files/file_handle.h"
#include "trace/probes/probe_plan.h"

namespace heaptap {

/// Why an answer, or part of one, is missing.
struct Failure {
    std::string reason;    // a clause about the file, such as "its file system does not answer"
    bool lasting = false;  // the file's contents are the cause, so asking again is of no use
};

/// The file-backed part of a loadable segment.
struct Segment {
    std::uint64_t address = 0;
    std::uint64_t file_offset = 0;
    std::uint64_t size = 0;
    bool executable = false;
};

struct FileHeader {
    std::optional<std::string> refusal;  // a clause that names the file, and says why it cannot be traced
    std::optional<std::string> build_id;
    bool is_go = false;
    std::vector<Segment> segments;
    std::uint32_t runtimes = 0;  // a set of RUNTIME_BIT

    [[nodiscard]] const Segment* segment_at(std::uint64_t file_offset) const;
    [[nodiscard]] std::optional<std::uint64_t> address_of(std::uint64_t file_offset) const;
};

/// A file and its debug files, from which its code is named. Any may be null.
struct NamingFiles {
    SharedHandle file;
    SharedHandle debug_file;
    SharedHandle shared_debug_file;
    SharedHandle package;
    std::string path;  // of `file`, where known
};

struct FileFacts {
    FileHeader header;
    UnwindTable unwind_table;
    FilePlan plan;
    NamingFiles files;  // all null if the header could not be read
    SharedHandle copy;  // of a small file that is likely to be overwritten in place
    std::optional<Failure> failure;
};

// A parser compromised by a malicious file may answer anything. These validate its answers.
bool is_sound(const FileHeader& header, std::uint64_t file_size);
bool is_sound(const UnwindTable& table);
bool is_sound(const FilePlan& plan, const FileHeader& header);
bool is_sound(const SourceLocation& location);
bool is_sound(const RuntimeDescription& description);

}  // namespace heaptap
