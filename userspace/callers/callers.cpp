#include "callers/callers.h"

#include <algorithm>
#include <cmath>

#include "callers/frame_names.h"
#include "callers/inferred_wrappers.h"

namespace heaptap {
namespace {

constexpr std::uint32_t kNoStackName = 0;

bool in_loader(const Frame& frame) { return frame.module && base_name(*frame.module).starts_with("ld-linux"); }

template <typename Number>
void add(std::optional<Number>& sum, const std::optional<Number>& term) {
    if (term) sum = sum.value_or(0) + *term;
}

std::optional<Bytes> in_quadrature(const std::vector<const Site*>& sites, std::optional<Bytes> Site::*error) {
    std::optional<double> variance;
    for (const Site* site : sites) {
        if (const std::optional<double> term = site->*error) add(variance, {*term * *term});
    }
    return variance ? std::optional<Bytes>(std::llround(std::sqrt(*variance))) : std::nullopt;
}

void add_up(Caller& caller) { caller.sum = sum_of(caller.sites); }

void add(PageSite& sum, const PageSite& site) {
    sum.faulted_bytes += site.faulted_bytes;
    add(sum.resident_bytes, site.resident_bytes);
}

void add_up(PageCaller& caller) {
    for (const PageSite* site : caller.sites) add(caller.sum, *site);
}

template <typename AnyCaller, typename Figure>
std::vector<const AnyCaller*> top(const std::vector<AnyCaller>& callers, std::size_t limit, Figure figure) {
    std::vector<std::pair<double, const AnyCaller*>> ranked;
    for (const AnyCaller& caller : callers) {
        if (const double value = figure(caller.sum); value > 0) ranked.emplace_back(value, &caller);
    }
    const auto before = [](const auto& left, const auto& right) {
        return left.first != right.first ? left.first > right.first : left.second->name < right.second->name;
    };
    if (limit < ranked.size()) {
        std::nth_element(ranked.begin(), ranked.begin() + static_cast<std::ptrdiff_t>(limit), ranked.end(), before);
        ranked.resize(limit);
    }
    std::sort(ranked.begin(), ranked.end(), before);
    std::vector<const AnyCaller*> result;
    result.reserve(ranked.size());
    for (const auto& entry : ranked) result.push_back(entry.second);
    return result;
}

}  // namespace

CallerIndex::CallerIndex(const Snapshot& snapshot, const std::vector<std::string>& skip_frames)
    : snapshot_(&snapshot),
      skip_patterns_(skip_frames),
      has_scripts_(std::ranges::any_of(snapshot.frames, is_script)),
      verdicts_(snapshot.frames.size()) {
    number_name(kNoStack, Role::Program);
    learn_wrappers();
}

void CallerIndex::learn_wrappers() {
    std::vector<CallPath> paths;
    for (const Process& process : snapshot_->processes) {
        if (!process.heap) continue;
        for (const Site& site : process.heap->sites) {
            if (site.allocations == 0) continue;
            CallPath& path = paths.emplace_back(CallPath{.mean_bytes = site.allocated_bytes / site.allocations});
            std::size_t position = caller_position(site);
            for (std::size_t depth = 0; depth < CallPath::kLength; depth++, position++) {
                const bool is_native = position < site.stack.size() && !judge(site.stack[position]).is_script;
                path.functions.at(depth) = is_native ? judge(site.stack[position]).name : CallPath::kEnd;
                path.calls.at(depth) = is_native ? raw(site.stack[position]) : 0;
            }
        }
    }
    for (const std::uint32_t name : infer_wrappers(std::move(paths))) inferred_wrappers_.emplace_back(names_[name]);
    add_inferred_wrappers(inferred_wrappers_);
}

void CallerIndex::add_inferred_wrappers(const std::vector<std::string>& names) {
    for (const std::string& name : names) name_roles_[number_name(name, Role::Wrapper)] = Role::Wrapper;
}

std::uint32_t CallerIndex::number_name(std::string_view name, Role role) {
    const std::uint32_t number = names_.add(name);
    if (number < name_roles_.size()) return number;
    name_roles_.push_back(role);
    group_numbers_.push_back(0);
    return number;
}

std::vector<Caller> CallerIndex::callers(const Heap& heap) { return group(heap.sites); }

std::vector<PageCaller> CallerIndex::callers(const Pages& pages) { return group(pages.sites); }

std::size_t CallerIndex::caller_position(const Site& site) { return first_below(site.stack, Role::Wrapper); }

std::size_t CallerIndex::caller_position(const PageSite& site) { return first_below(site.stack, Role::Toucher); }

std::size_t CallerIndex::caller_position(const Finding& finding) {
    const bool is_allocation = finding.stack_role.value_or(StackRole::Allocated) == StackRole::Allocated;
    return cause_position(*finding.stack, is_allocation ? Role::Wrapper : Role::Toucher);
}

std::size_t CallerIndex::cause_position(const Stack& stack, Role skipped) {
    const std::size_t caller = first_below(stack, skipped);
    if (caller == 0 || judge(stack[caller]).ownership != Ownership::Own || !snapshot_->frame(stack[caller]).line ||
        own_position(*snapshot_, stack, caller))
        return caller;
    return first_below({stack.begin(), stack.begin() + static_cast<std::ptrdiff_t>(caller)}, skipped);
}

const CallerIndex::FrameClass& CallerIndex::judge(FrameId id) {
    FrameClass& verdict = verdicts_[raw(id)];
    if (verdict.role) return verdict;
    const Frame& frame = snapshot_->frame(id);
    const std::string_view function = function_name(frame);
    verdict.is_script = is_script(frame);
    verdict.ownership = ownership_of(frame);
    const std::size_t known = name_roles_.size();
    verdict.name = number_name(function.empty() || verdict.is_script ? frame_name(frame) : function, Role::Program);
    if (verdict.name == known && skip_patterns_.match(names_[verdict.name])) {
        name_roles_.back() = Role::Wrapper;
    } else if (verdict.name == known && !verdict.is_script) {
        name_roles_.back() = role_by_name(function);
    }
    verdict.role = role_by_origin(frame);
    return verdict;
}

Role CallerIndex::role_at(const Stack& stack, std::size_t position) {
    const FrameClass& verdict = judge(stack[position]);
    // Go calls C through a shim, which has no name in a stripped program.
    const bool is_shim =
        position + 1 < stack.size() && snapshot_->frame(stack[position + 1]).function == "runtime.asmcgocall";
    return is_shim ? Role::Wrapper : std::max(name_roles_[verdict.name], *verdict.role);
}

std::optional<std::size_t> CallerIndex::own_script_position(const Stack& stack, Role skipped) {
    if (!has_scripts_ || std::ranges::none_of(stack, [this](FrameId id) { return judge(id).is_script; }))
        return std::nullopt;
    std::optional<std::size_t> best;
    Ownership most = Ownership::Runtime;
    bool met_script = false;
    for (std::size_t position = 0; position < stack.size(); position++) {
        const FrameClass& verdict = judge(stack[position]);
        met_script |= verdict.is_script;
        // Skip native frames outside the first script frame: they only embed the interpreter.
        if (verdict.is_script != met_script || verdict.ownership <= most || role_at(stack, position) >= skipped)
            continue;
        std::tie(best, most) = std::pair(position, verdict.ownership);
    }
    return best;
}

std::size_t CallerIndex::first_below(const Stack& stack, Role skipped) {
    if (const auto position = own_script_position(stack, skipped)) return *position;
    for (std::size_t position = 0; position < stack.size(); position++) {
        if (role_at(stack, position) >= skipped && position + 1 < stack.size()) continue;
        // Charge a library's initialiser to the library, not to the dynamic loader.
        const bool initialises = position > 0 && in_loader(snapshot_->frame(stack[position])) &&
                                 !in_loader(snapshot_->frame(stack[position - 1]));
        return initialises ? position - 1 : position;
    }
    return 0;
}

template <typename AnySite>
std::vector<CallerOf<AnySite>> CallerIndex::group(const std::vector<AnySite>& sites) {
    // Counting first lets every vector be allocated once.
    std::vector<std::uint32_t> group_of_site;
    std::vector<std::pair<std::uint32_t, std::uint32_t>> names_and_sizes;
    group_of_site.reserve(sites.size());
    for (const AnySite& site : sites) {
        const std::uint32_t name = site.stack.empty() ? kNoStackName : judge(site.stack[caller_position(site)]).name;
        if (group_numbers_[name] == 0) {
            names_and_sizes.emplace_back(name, 0);
            group_numbers_[name] = names_and_sizes.size();
        }
        group_of_site.push_back(group_numbers_[name] - 1);
        names_and_sizes[group_of_site.back()].second++;
    }

    std::vector<CallerOf<AnySite>> groups;
    groups.reserve(names_and_sizes.size());
    for (const auto& [name, size] : names_and_sizes) {
        group_numbers_[name] = 0;
        groups.push_back({std::string(names_[name])});
        groups.back().sites.reserve(size);
    }
    for (std::size_t index = 0; index < sites.size(); index++) {
        groups[group_of_site[index]].sites.push_back(&sites[index]);
    }
    for (auto& caller : groups) add_up(caller);
    return groups;
}

std::vector<const Caller*> top_callers(const std::vector<Caller>& callers, Metric metric, std::size_t limit) {
    return top(callers, limit, [metric](const Site& sum) { return metric_value(sum, metric).value_or(0); });
}

std::vector<const PageCaller*> top_callers(const std::vector<PageCaller>& callers, std::size_t limit) {
    return top(callers, limit, [](const PageSite& sum) { return static_cast<double>(page_bytes(sum)); });
}

Site sum_of(const std::vector<const Site*>& sites) {
    Site sum;
    for (const Site* site : sites) {
        sum.allocations += site->allocations;
        sum.allocated_bytes += site->allocated_bytes;
        sum.live_blocks += site->live_blocks;
        sum.live_bytes += site->live_bytes;
        add(sum.bytes_at_peak, site->bytes_at_peak);
        add(sum.growth_bytes_per_second, site->growth_bytes_per_second);
        add(sum.died_young, site->died_young);
        add(sum.survived, site->survived);
        add(sum.unknown_fate_bytes, site->unknown_fate_bytes);
    }
    sum.allocated_bytes_error = in_quadrature(sites, &Site::allocated_bytes_error);
    sum.live_bytes_error = in_quadrature(sites, &Site::live_bytes_error);
    return sum;
}

const Site& largest_site(const Caller& caller, Metric metric) {
    return **std::ranges::max_element(caller.sites, {},
                                      [metric](const Site* site) { return metric_value(*site, metric); });
}

const PageSite& largest_site(const PageCaller& caller) {
    return **std::ranges::max_element(caller.sites, {}, [](const PageSite* site) { return page_bytes(*site); });
}

PageSite sum_of(const Pages& pages) {
    PageSite sum;
    for (const PageSite& site : pages.sites) add(sum, site);
    return sum;
}

bool knows_resident_pages(const Snapshot& snapshot) {
    bool any = false;
    for (const Process& process : snapshot.processes) {
        if (!process.pages || process.pages->sites.empty()) continue;
        if (!sum_of(*process.pages).resident_bytes) return false;
        any = true;
    }
    return any;
}

const Frame* caller_frame(const Snapshot& snapshot, const Finding& finding) {
    const std::size_t position = finding.caller.value_or(0);
    return finding.stack && position < finding.stack->size() ? &snapshot.frame((*finding.stack)[position]) : nullptr;
}

}  // namespace heaptap
