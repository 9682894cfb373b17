#include "trace/sources/kernel/kernel_source.h"

#include <atomic>

#include "base/error.h"

namespace heaptap {
namespace {

constexpr Duration kKernelRound = std::chrono::seconds(1);
// Movable and other pages may each use this share of the budget, at about this cost for each sample.
constexpr double kKernelShareOfBudget = 0.1;
constexpr double kSecondsPerKernelSample = 5e-6;
constexpr std::int64_t kLiveSamplesPerLevel = 8192;

std::optional<std::string> file_of(const kernel_site& site) {
    const std::string folder(site.folder, strnlen(site.folder, sizeof site.folder));
    const std::string file(site.file, strnlen(site.file, sizeof site.file));
    if (file.empty()) return std::nullopt;
    return folder.empty() || folder == "/" ? file : folder + "/" + file;
}

}  // namespace

void KernelSource::read_sites(Duration age) {
    sites_.emplace();
    live_samples_ = 0;
    lost_ = sampler_.lost;
    for (const auto& [key, totals] : context_.kernel.kernel_sites(subject_.trace, age)) {
        PageSite& site = (*sites_)[subject_.stacks.site_of(StackId{key.stack})];
        site.faulted_bytes += totals.allocated_bytes;
        site.resident_bytes = site.resident_bytes.value_or(0) + std::max<std::int64_t>(totals.live_bytes, 0);
        site.use = totals.mobility == PAGE_MOVABLE       ? uses::kPageCache
                   : totals.mobility == PAGE_RECLAIMABLE ? uses::kReclaimableSlabs
                                                         : uses::kOther;
        site.file = file_of(totals);
        live_samples_ += totals.live_samples;
    }
}

// BPF raises a level when its credit is spent. This lowers it after a quiet round, unless many samples are live.
void KernelSource::grant_credit() {
    const double budget = context_.options.budget.value_or(0.1);
    const auto credit = static_cast<std::int32_t>(budget * kKernelShareOfBudget / kSecondsPerKernelSample) + 1;
    const auto least = static_cast<std::uint32_t>(std::max<std::int64_t>(live_samples_, 0) / kLiveSamplesPerLevel);
    for (const int kind : {0, 1}) {
        const std::atomic_ref level(sampler_.level[kind]);
        const bool is_calm = std::atomic_ref(sampler_.credit[kind]).exchange(credit) > credit * 2 / 3;
        level = std::max(least, level - (is_calm && level > 0 ? 1 : 0));
    }
}

void KernelSource::tend(Instant time) {
    const bool wanted = context_.options.kernel || (subject_.explained && subject_.useful_hooks.kernel_pages);
    if (std::exchange(wanted_, wanted) != wanted) {
        stop();
        if (wanted) {
            grant_credit();
            error_ = context_.kernel.follow_kernel_pages(subject_.pid, subject_.slot);
            following_ = error_ == 0;
        }
    }
    sampler_.wants_movable = subject_.explained ? 1 : 0;
    if (!following_ || time < next_round_) return;
    next_round_ = time + kKernelRound;
    read_sites(kKernelRound / 2);
    grant_credit();
}

void KernelSource::stop() {
    if (!std::exchange(following_, false)) return;
    read_sites(Duration::zero());
    context_.kernel.forget_kernel_pages(subject_.pid, subject_.slot, subject_.trace);
}

void KernelSource::finish(Instant /*time*/, Ending /*ending*/) { stop(); }

void KernelSource::describe(Process& process, Instant /*time*/, const StackOf& stack_of) const {
    if (error_ != 0)
        process.notes.push_back(fmt::format("The kernel's pages cannot be followed: {}.", errno_text(error_)));
    if (!sites_) return;
    process.kernel = Pages{.lost_events = lost_, .of_kernel = true};
    if (!stack_of) return;
    for (auto [id, site] : *sites_) {
        if (!context_.options.kernel && site.resident_bytes == 0U) continue;
        site.stack = stack_of(id);
        site.stack_end = stack_end_name(subject_.stacks.stack(id).end);
        site.thread = subject_.stacks.stack(id).thread_name();
        process.kernel->sites.push_back(std::move(site));
    }
}

}  // namespace heaptap
