#include "cli/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.h"

namespace heaptap::cli {
namespace {

constexpr const char* kWipeLine = "\r\x1b[K";

}  // namespace

Progress::Progress() : on_terminal_(isatty(STDERR_FILENO) == 1) {}

Progress::~Progress() {
    if (shown_) std::fputs(kWipeLine, stderr);
}

void Progress::show(std::string_view module, std::size_t done, std::size_t total) {
    constexpr std::size_t kMaxNameBytes = 40;
    if (!on_terminal_) return;
    show_stage("reading names from " + printable(module.substr(module.rfind('/') + 1).substr(0, kMaxNameBytes)),
               static_cast<double>(done) / static_cast<double>(total));
}

void Progress::show_stage(std::string_view stage, double share_done) {
    // Show a new stage at once, since it may start with its slow part, as loading a module does.
    if (!on_terminal_ || (stage == stage_ && now() < next_)) return;
    stage_ = stage;
    next_ = now() + std::chrono::milliseconds(100);
    shown_ = true;
    std::fputs(fmt::format("{}heaptap: {} ({}%)", kWipeLine, stage, static_cast<int>(100 * share_done)).c_str(),
               stderr);
}

}  // namespace heaptap::cli
