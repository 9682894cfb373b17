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
    // The first address of a module is the slow one, so each new module is announced before it is read.
    if (!on_terminal_ || (module == module_ && now() < next_)) return;
    module_ = module;
    next_ = now() + std::chrono::milliseconds(100);
    shown_ = true;
    constexpr std::size_t kMaxNameBytes = 40;
    const std::string name = printable(module.substr(module.rfind('/') + 1).substr(0, kMaxNameBytes));
    std::fputs(fmt::format("{}heaptap: reading names from {} ({}%)", kWipeLine, name, 100 * done / total).c_str(),
               stderr);
}

}  // namespace heaptap::cli
