#include "heap/looks/census_helper.h"

#include <filesystem>

#include "system/process/proc_files.h"

namespace heaptap::looks {
namespace {

/// Processes that agree in this can already read or replace one another. None of it asks a file system.
std::string kinship_of(Pid pid) {
    std::error_code ended;
    const auto link = [&](const char* name) {
        return std::filesystem::read_symlink(proc_path(pid, name), ended).native();
    };
    return fmt::format("{} {} {}", read_number(proc_path(pid, "status"), "Uid:\t").value_or(0), link("ns/mnt"),
                       link("exe"));
}

}  // namespace

CensusHelper::CensusHelper(const Start& start, bool is_cramped_by_room) : is_cramped(is_cramped_by_room) {
    Fd far_end;
    std::tie(walker, far_end) = make_socket_pair();
    if (!walker || !send_packet(opener.socket(), wire::encode(start), {{Slot::Exchange, far_end.get()}})) {
        throw Error("{}", errno_text());
    }
}

std::shared_ptr<CensusHelper> HelperPool::find(Pid pid) {
    for (auto [each, end] = helpers_.equal_range(kinship_of(pid)); each != end; ++each) {
        std::shared_ptr<CensusHelper> helper = each->second.lock();
        if (helper && helper->is_idle && helper->subjects.size() < kMaxSubjects) return helper;
    }
    return nullptr;
}

void HelperPool::add(Pid pid, const std::shared_ptr<CensusHelper>& helper) {
    helpers_.emplace(kinship_of(pid), helper);
}

std::size_t HelperPool::size() {
    std::erase_if(helpers_, [](const auto& item) { return item.second.expired(); });
    return helpers_.size();
}

}  // namespace heaptap::looks
