#include "cli/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <filesystem>

#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"
#include "cli/command.h"

namespace heaptap::cli {
namespace {

constexpr const char* kDefaultFetchTime = "2m";

// It brings curl, TLS and LDAP: some thirty libraries, which every helper process would otherwise load as it starts.
void* debuginfod_symbol(const char* name) {
    static void* const kLibrary = dlopen("libdebuginfod.so.1", RTLD_NOW);
    void* symbol = kLibrary != nullptr ? dlsym(kLibrary, name) : nullptr;
    if (symbol == nullptr) throw Error("--debuginfod needs libdebuginfod.so.1; on Debian, install libdebuginfod1");
    return symbol;
}
#define DEBUGINFOD(name) reinterpret_cast<decltype(&debuginfod_##name)>(debuginfod_symbol("debuginfod_" #name))

Duration fetch_time_limit() {
    const char* setting = secure_getenv("DEBUGINFOD_MAXTIME");
    return parse_duration(setting != nullptr && *setting != '\0' ? setting : kDefaultFetchTime);
}

/// A tracing command has blocked these to take them itself.
bool is_interrupted() {
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1;
}

}  // namespace

void add_debuginfod_flag(CLI::App& command, bool& wanted) {
    command.add_flag_callback(
        "--debuginfod",
        [&wanted] {
            const char* servers = secure_getenv(DEBUGINFOD_URLS_ENV_VAR);
            if (servers == nullptr || *servers == '\0')
                throw CLI::ValidationError("--debuginfod needs a server; set DEBUGINFOD_URLS to your distribution's");
            const Debuginfod checked;
            wanted = true;
        },
        "Fetch missing debug files from the servers in DEBUGINFOD_URLS");
}

Debuginfod::Debuginfod()
    : client_(DEBUGINFOD(begin)(), DEBUGINFOD(end)),
      limit_(fetch_time_limit()),
      deadline_(limit_ > Duration::zero() ? now() + limit_ : Instant::max()) {
    if (!client_) throw Error("libdebuginfod cannot start");
    DEBUGINFOD(set_user_data)(client_.get(), this);
    DEBUGINFOD(set_progressfn)(client_.get(), on_progress);
}

int Debuginfod::on_progress(debuginfod_client* client, long done, long total) {
    auto* self = static_cast<Debuginfod*>(DEBUGINFOD(get_user_data)(client));
    self->progress_.show_stage("fetching the debug file of " + self->module_,
                               total > 0 ? static_cast<double>(done) / static_cast<double>(total) : 0);
    return now() >= self->deadline_ || is_interrupted() ? 1 : 0;
}

std::optional<std::string> Debuginfod::fetch(const std::string& build_id, const std::string& module) {
    if (now() >= deadline_ || is_interrupted()) return std::nullopt;
    module_ = module;
    char* path = nullptr;
    const int result =
        DEBUGINFOD(find_debuginfo)(client_.get(), reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, &path);
    const std::unique_ptr<char, decltype(&std::free)> owned_path(path, std::free);
    if (const Fd file(std::max(result, -1)); file) return std::filesystem::path(path).parent_path();
    if (now() >= deadline_) {
        mention(fmt::format("debuginfod was given up after {}, at {}; DEBUGINFOD_MAXTIME sets that time in seconds",
                            format_duration(limit_), module));
    } else if (result != -ENOENT) {
        mention(fmt::format("debuginfod could not fetch the debug file of {}: {}", module, errno_text(-result)));
    }
    return std::nullopt;
}

}  // namespace heaptap::cli
