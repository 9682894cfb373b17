#include "trace/files/file_inspector.h"

#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "base/error.h"
#include "binary/symbols/address_names.h"
#include "system/cgroup/own_room.h"

namespace heaptap {
namespace {

constexpr std::size_t kMaxAddressesInQuestion = 20'000;

const Failure kUnsound{"its parser gave an answer that makes no sense", true};
const Failure kOverwritten{"it was overwritten after the process had mapped it", true};

int descriptor_of(const SharedHandle& file) { return file ? file->fd() : -1; }

SharedHandle to_handle(Fd file) { return file ? std::make_shared<const FileHandle>(std::move(file)) : nullptr; }

SharedHandle to_memory_file(ByteSpan bytes) { return bytes.empty() ? nullptr : to_handle(make_exchange(bytes)); }

std::optional<Failure> explain_ending(const Reply& reply, SandboxLimits limits) {
    if (reply.error != 0) return Failure{errno_text(reply.error)};
    const int status = reply.wait_status;
    if (WIFSIGNALED(status)) {
        if (WTERMSIG(status) == SIGXCPU) {
            return Failure{fmt::format("parsing it took more than {} s of CPU time", limits.cpu_seconds), true};
        }
        return Failure{fmt::format("its parser was ended by signal {}", WTERMSIG(status)), true};
    }
    switch (WEXITSTATUS(status)) {
        case kChildDone:
            return std::nullopt;
        case kChildOutOfMemory:
            return Failure{fmt::format("parsing it takes more than {} MiB", limits.memory_bytes / kMebibyte), true};
        case kChildUnconfined:
            return Failure{"its parser could not be confined; heaptap needs a kernel with seccomp filters"};
        default:
            return Failure{"its parser failed", true};
    }
}

/// Takes as many sound locations as there are, up to `count`.
std::vector<SourceLocation> take_locations(wire::Decoder& decoder, std::size_t count) {
    std::vector<SourceLocation> locations;
    while (locations.size() < count) {
        auto location = decoder.next<SourceLocation>();
        if (!location || !is_sound(*location)) break;
        locations.push_back(std::move(*location));
    }
    return locations;
}

}  // namespace

FileInspector::Located FileInspector::locate(Request request, const Attachments& attachments) {
    OpenerClient::Result result = opener_.ask(std::move(request), attachments, time_limit());
    SharedHandle file = to_handle(std::move(result.descriptors[Slot::File]));
    if (file) return {.file = std::move(file), .is_elf = result.reply.is_elf, .key = result.reply.key};
    return {.error = result.reply.error, .failure = std::move(result.failure)};
}

FileInspector::Located FileInspector::locate(Pid thread, int root, const Mapping& mapping, int key_program) {
    return locate({.action = Request::Action::LocateMapped, .pid = thread, .file = mapping},
                  {{Slot::Root, root}, {Slot::Program, key_program}});
}

FileInspector::Located FileInspector::locate_program(Pid pid) {
    return locate({.action = Request::Action::LocateProgram, .pid = pid}, {});
}

FileInspector::Answer FileInspector::parse(Question question, const NamingFiles& files, int root, Pid thread) {
    question.debug_directories = debug_directories_;
    const ByteBuffer asked = wire::encode(question);
    const Fd exchange = make_exchange(asked);
    if (!exchange) return {.failure = Failure{errno_text()}};
    // A parser is short-lived, so it may use part of the reserve that is kept for BPF tables.
    const std::optional<OwnRoom> room = read_own_room();
    SandboxLimits limits = limits_;
    if (room) limits.memory_bytes = std::min(limits.memory_bytes, OwnRoom{room->limit, kReserveBytes}.spare() / 2);
    OpenerClient::Result result = opener_.ask({.action = Request::Action::Parse,
                                               .pid = thread,
                                               .limits = limits,
                                               .folders = debug_directories_,
                                               .build_id = question.build_id},
                                              {{Slot::File, descriptor_of(files.file)},
                                               {Slot::DebugFile, descriptor_of(files.debug_file)},
                                               {Slot::SharedDebugFile, descriptor_of(files.shared_debug_file)},
                                               {Slot::Package, descriptor_of(files.package)},
                                               {Slot::Root, root},
                                               {Slot::Exchange, exchange.get()}},
                                              time_limit());
    if (room && limits.memory_bytes < limits_.memory_bytes &&
        result.reply.wait_status == W_EXITCODE(kChildOutOfMemory, 0))
        result.failure = Failure{room->shortage()};
    return {.bytes = read_exchange(exchange.get(), asked.size()),
            .handed_over = {to_handle(std::move(result.descriptors[Slot::File])),
                            to_handle(std::move(result.descriptors[Slot::DebugFile])),
                            to_handle(std::move(result.descriptors[Slot::SharedDebugFile])),
                            to_handle(std::move(result.descriptors[Slot::Package]))},
            .failure = result.failure ? std::move(result.failure) : explain_ending(result.reply, limits_)};
}

// A parser can only append to its answer. So the segments that bound the probes are fixed before it reads any debug
// file, which a different user may have made.
FileFacts FileInspector::read_facts(const Question& question, const SharedHandle& file, int root) {
    Answer answer = parse(question, {.file = file}, root);
    if (file->changed()) return {.failure = kOverwritten};
    wire::Decoder decoder(answer.bytes);
    FileFacts facts{.failure = answer.failure};
    const auto take = [&]<typename Value>(Value& part, const auto&... context) {
        std::optional<Value> value = decoder.next<Value>();
        const bool sound = value && is_sound(*value, context...);
        if (sound) part = std::move(*value);
        if (!sound && !facts.failure) facts.failure = kUnsound;
        return sound;
    };
    if (!take(facts.header, file->size()) || facts.header.refusal) return facts;
    facts.files = answer.handed_over;
    facts.files.file = file;
    facts.files.path = question.path;
    if (question.job == Question::Job::ReadHeader || !take(facts.unwind_table)) return facts;
    if (const auto copy = decoder.next<ByteBuffer>(); copy && copy->size() == file->size()) {
        facts.copy = to_memory_file(*copy);
    }
    // Mark an unsound plan as refused, or the C library's probes would be taken to cover the whole heap.
    if (!take(facts.plan, facts.header) && !answer.failure) facts.plan = {.was_refused = true};
    if (auto fuller = decoder.next<UnwindTable>(); fuller && !fuller->empty() && is_sound(*fuller))
        facts.unwind_table = std::move(*fuller);
    return facts;
}

FileFacts FileInspector::read_header(const SharedHandle& file, const std::string& path) {
    return read_facts({.job = Question::Job::ReadHeader, .path = path}, file, -1);
}

FileFacts FileInspector::read_file(const SharedHandle& file, const std::string& path, int root, bool plans_probes) {
    Question question{.job = Question::Job::ReadFile, .path = path, .plans_probes = plans_probes};
    FileFacts facts = read_facts(question, file, root);
    if (!facts.failure || facts.unwind_table.empty()) return facts;
    // The file itself was read, so a debug file may be at fault. Retry without it, so as not to lose the probes.
    const Failure with_debug_file{fmt::format("the trouble is with its debug file ({})", facts.failure->reason), true};
    facts = {};
    question.debug_data = false;
    facts = read_facts(question, file, root);
    if (!facts.failure) facts.failure = with_debug_file;
    return facts;
}

FileInspector::Found FileInspector::find_by_build_id(const std::string& build_id) {
    Answer answer = parse({.job = Question::Job::FindByBuildId, .build_id = build_id}, {});
    return {std::move(answer.handed_over), std::move(answer.failure),
            wire::Decoder(answer.bytes).next<std::string>().value_or("")};
}

FileInspector::Names FileInspector::name(const NamingFiles& files, std::span<const std::uint64_t> addresses,
                                         bool with_dwarf) {
    addresses = addresses.first(std::min(addresses.size(), kMaxAddressesInQuestion));
    const Answer answer = parse({.job = Question::Job::NameCode,
                                 .path = files.path,
                                 .debug_data = with_dwarf,
                                 .addresses = {addresses.begin(), addresses.end()}},
                                files);
    for (const SharedHandle& file : {files.file, files.debug_file, files.shared_debug_file, files.package}) {
        if (file && file->changed()) return {.failure = kOverwritten};
    }
    wire::Decoder decoder(answer.bytes);
    Names names{take_locations(decoder, addresses.size()), answer.failure};
    if (names.locations.size() < addresses.size()) return {.failure = answer.failure.value_or(kUnsound)};
    std::vector<SourceLocation> with_lines = take_locations(decoder, addresses.size());
    if (!names.failure && !with_lines.empty()) return {.locations = std::move(with_lines)};
    std::ranges::move(with_lines, names.locations.begin());
    return names;
}

FileInspector::Names FileInspector::name_jit_code(int root, int inner_pid, uid_t owner,
                                                  std::span<const std::uint64_t> addresses) {
    const Located map = locate({.action = Request::Action::LocatePerfMap,
                                .file = {.path = fmt::format("/tmp/perf-{}.map", inner_pid)},
                                .owner = owner},
                               {{Slot::Root, root}});
    if (map.error == EPERM) return {.failure = Failure{"it belongs neither to the process's user nor to root"}};
    if (!map.file) return {.failure = map.failure};
    const Answer answer = parse({.job = Question::Job::NameJitCode, .addresses = {addresses.begin(), addresses.end()}},
                                {.file = map.file});
    AddressNames found = wire::Decoder(answer.bytes).next<AddressNames>().value_or(AddressNames());
    Names names;
    for (auto& name : found) names.locations.push_back({.frames = {{.function = std::move(name)}}});
    const bool sound = std::ranges::all_of(names.locations, [](const SourceLocation& each) { return is_sound(each); });
    return sound && found.size() == addresses.size() ? names : Names{.failure = answer.failure.value_or(kUnsound)};
}

std::optional<RuntimeDescription> FileInspector::describe_runtime(Pid thread, runtime_kind kind,
                                                                  const SharedHandle& file, std::uint64_t bias) {
    const Answer answer =
        parse({.job = Question::Job::DescribeRuntime, .runtime = static_cast<std::uint8_t>(kind), .bias = bias},
              {.file = file}, -1, thread);
    auto description = wire::Decoder(answer.bytes).next<RuntimeDescription>();
    return description && is_sound(*description) ? description : std::nullopt;
}

FileInspector::Names FileInspector::name_runtime_frames(Pid thread, runtime_kind kind,
                                                        const RuntimeDescription& description,
                                                        std::span<const std::uint64_t> frames) {
    frames = frames.first(std::min(frames.size(), kMaxAddressesInQuestion));
    const Answer answer = parse({.job = Question::Job::NameRuntimeFrames,
                                 .addresses = {frames.begin(), frames.end()},
                                 .runtime = static_cast<std::uint8_t>(kind),
                                 .description = description},
                                {}, -1, thread);
    wire::Decoder decoder(answer.bytes);
    return {take_locations(decoder, frames.size()), answer.failure};
}

}  // namespace heaptap
