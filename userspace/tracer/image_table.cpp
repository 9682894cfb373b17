#include "tracer/image_table.h"

#include <sys/wait.h>

#include <cstring>

#include "process/labels.h"
#include "process/proc_files.h"

namespace heaptap {
namespace {

// On some kernels the last reading comes when the address space is torn down, which another holder can delay.
constexpr Duration kLongestWaitForFinalRss = std::chrono::seconds(1);
constexpr std::size_t kEndedSitesPerImage = 200;  // on average
constexpr std::size_t kMostOomVictims = 32;

std::string comm_of(const image_identity& identity) {
    return {identity.comm, strnlen(identity.comm, sizeof identity.comm)};
}

void read_labels(Image& image) {
    const auto memberships = read_cgroups(image.facts.pid);
    if (memberships.empty()) return;
    Labels labels = labels_of(memberships);
    image.facts.unit = std::move(labels.unit);
    image.facts.container = std::move(labels.container);
}

}  // namespace

Image* ImageTable::find(ImageId id) {
    const auto found = images_.find(id);
    return found == images_.end() ? nullptr : &found->second;
}

Image* ImageTable::find_running(Pid pid) {
    const auto found = running_.find(pid);
    return found == running_.end() ? nullptr : found->second;
}

Image& ImageTable::add(ImageId id, Instant time, const image_identity& identity) {
    Image& image = images_.try_emplace(id, id, time, config_.scan_interval).first->second;
    image.facts.pid = static_cast<Pid>(identity.pid);
    image.facts.image_id = id;
    if (identity.parent_pid != 0) image.facts.parent_pid = static_cast<Pid>(identity.parent_pid);
    image.facts.comm = comm_of(identity);
    image.facts.forked = (identity.flags & IMAGE_FORKED) != 0;
    image.live_thread = static_cast<Pid>(identity.live_thread);
    image.cgroup = identity.cgroup;
    image.selected = (identity.flags & IMAGE_SELECTED) != 0;
    running_[image.facts.pid] = &image;
    return image;
}

Image& ImageTable::begin(const Event& event) {
    const auto record = event.as<image_begin_event>();
    const Instant time = to_instant(record.header.time);
    Image& image = add(ImageId{record.header.subject}, time, record.identity);
    image.facts.started = to_wall_time(time);

    const Image* predecessor = find(ImageId{record.predecessor});
    if (!image.facts.forked) {
        const auto text = event.tail<image_begin_event, char>(record.cmdline_bytes);
        if (!text.empty()) image.facts.cmdline = split_cmdline({text.data(), text.size()});
        image.rss.start_empty();
    } else if (predecessor != nullptr) {
        image.facts.cmdline = predecessor->facts.cmdline;
    } else {
        image.facts.cmdline = read_cmdline(image.facts.pid, MAX_CMDLINE_BYTES);
    }
    // A brief process is gone before /proc can be read, but has most often stayed in its parent's cgroup.
    const Image* relative = predecessor != nullptr ? predecessor : find_running(image.facts.parent_pid.value_or(Pid{}));
    if (relative != nullptr && relative->cgroup == image.cgroup) {
        image.facts.unit = relative->facts.unit;
        image.facts.container = relative->facts.container;
    }
    if (!image.facts.forked || relative == nullptr || relative->cgroup != image.cgroup) read_labels(image);
    if (predecessor != nullptr) {
        image.wants_trace = predecessor->wants_trace;
        image.grew_last = predecessor->grew_last;
    }
    return image;
}

Image* ImageTable::update(Instant time, const image_status& status) {
    const auto id = static_cast<ImageId>(status.image);
    Image* image = find(id);
    if (image == nullptr) {
        image = &add(id, time, status.identity);
        image->facts.started = to_wall_time(to_instant(status.identity.process_start));
        image->facts.cmdline = read_cmdline(image->live_thread, MAX_CMDLINE_BYTES);
        read_labels(*image);
    }
    if (image->ended) return nullptr;
    if (std::exchange(image->cgroup, status.identity.cgroup) != status.identity.cgroup) read_labels(*image);
    image->facts.comm = comm_of(status.identity);
    image->selected = (status.identity.flags & IMAGE_SELECTED) != 0;
    image->missed_scans = 0;
    if (!image->has_final_rss) image->rss.record(time, status.rss);
    return image;
}

void ImageTable::record_rss(const image_rss_event& event) {
    Image* image = find(ImageId{event.header.subject});
    if (image == nullptr || image->has_final_rss) return;
    image->rss.record(to_instant(event.header.time), event.rss);
    image->has_final_rss = event.final != 0;
}

void ImageTable::retire(Image& image, Instant time) {
    image.ended = time;
    image.facts.ended = to_wall_time(time);
    if (find_running(image.facts.pid) == &image) running_.erase(image.facts.pid);
    ended_.push_back(image.id);
}

void ImageTable::end(Image& image, const image_end_event& event) {
    retire(image, to_instant(event.header.time));
    Process& facts = image.facts;
    facts.state = (event.flags & IMAGE_EXECED) != 0 ? ProcessState::Execed : ProcessState::Exited;
    facts.getrusage_max_rss_bytes = event.getrusage_max_rss;
    if (facts.state == ProcessState::Execed) return;
    const auto status = static_cast<int>(event.wait_status);
    if (WIFSIGNALED(status)) {
        facts.exit_signal = WTERMSIG(status);
    } else {
        facts.exit_code = WEXITSTATUS(status);
    }
    facts.oom_killed = (event.flags & IMAGE_OOM_KILLED) != 0 && facts.exit_signal == SIGKILL;
}

void ImageTable::end_unheard(Image& image, Instant time) {
    retire(image, time);
    image.facts.state = ProcessState::Exited;
}

bool ImageTable::settled(const Image& image, Instant time) {
    return image.ended && (image.has_final_rss || time - *image.ended > kLongestWaitForFinalRss);
}

void ImageTable::trim(Instant time) {
    std::size_t sites = 0;
    std::size_t victims = 0;
    for (const ImageId id : ended_) {
        const Image& image = images_.at(id);
        sites += image.trace ? image.trace->site_count() : 0;
        victims += image.facts.oom_killed ? 1 : 0;
    }
    std::size_t count = ended_.size();
    // Waiting to be handed over is bounded too, in case nobody comes.
    const std::size_t hard_limit = std::max<std::size_t>(config_.max_ended, MAX_IMAGES);
    std::erase_if(ended_, [&](ImageId id) {
        const Image& image = images_.at(id);
        if (count <= 1 || (count <= config_.max_ended && sites <= config_.max_ended * kEndedSitesPerImage))
            return false;
        const bool waits = !settled(image, time) || (config_.hands_over_ended && !image.handed_over);
        if ((waits && count <= hard_limit) || (image.facts.oom_killed && victims <= kMostOomVictims)) return false;
        count--;
        sites -= image.trace ? image.trace->site_count() : 0;
        victims -= image.facts.oom_killed ? 1 : 0;
        dropped_++;
        images_.erase(id);
        return true;
    });
}

}  // namespace heaptap
