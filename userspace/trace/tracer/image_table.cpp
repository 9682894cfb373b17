#include "trace/tracer/image_table.h"

#include <sys/wait.h>
#include <cstring>

#include "system/helper/helper_process.h"

namespace heaptap {
namespace {

// On some kernels the final reading comes when the address space is torn down, which another user of it can delay.
constexpr Duration kMaxWaitForFinalRss = std::chrono::seconds(1);
constexpr std::size_t kEndedSitesPerImage = 200;  // on average
constexpr std::size_t kMaxOomVictims = 32;
constexpr std::uint64_t kScansForTitle = 4;

std::size_t sites_of(const Image& image) { return image.trace ? image.trace->subject().stacks.size() : 0; }

}  // namespace

std::string comm_of(const image_identity& identity) {
    return {identity.comm, strnlen(identity.comm, sizeof identity.comm)};
}

bool is_own_process(Pid pid, Pid parent) { return pid == Pid{getpid()} || is_helper(pid) || is_helper(parent); }

Image* ImageTable::find(ImageId id) {
    const auto found = images_.find(id);
    return found == images_.end() ? nullptr : &found->second;
}

Image* ImageTable::find_running(Pid pid) {
    const auto found = running_.find(pid);
    return found == running_.end() ? nullptr : found->second;
}

Image& ImageTable::add(ImageId id, Instant time, const image_identity& identity) {
    const auto pid = static_cast<Pid>(identity.pid);
    // End the pid's earlier image, or its probes would stay in the process forever: a link outlives an exec.
    if (Image* earlier = find_running(pid))
        end_unheard(*earlier, time,
                    earlier->process_start == identity.process_start ? ProcessState::Execed : ProcessState::Exited);

    Image& image = images_.try_emplace(id, id, time, config_.scan_interval).first->second;
    image.facts.pid = pid;
    image.facts.image_id = id;
    if (identity.parent_pid != 0) image.facts.parent_pid = static_cast<Pid>(identity.parent_pid);
    image.facts.comm = comm_of(identity);
    image.facts.forked = (identity.flags & IMAGE_FORKED) != 0;
    image.live_thread = static_cast<Pid>(identity.live_thread);
    image.cgroup = identity.cgroup;
    image.process_start = identity.process_start;
    image.selected = (identity.flags & IMAGE_SELECTED) != 0;
    running_[pid] = &image;
    return image;
}

void ImageTable::read_labels(Image& image) {
    auto labels = proc_.labels(image.live_thread);
    if (!labels) return;
    image.facts.unit = std::move(labels->unit);
    image.facts.container = std::move(labels->container);
}

void ImageTable::announce(Image& image, const Image* origin) {
    image.is_heaptap = is_own_process(image.facts.pid, image.facts.parent_pid.value_or(Pid{}));
    if (short_of_memory_) image.facts.cmdline.reset();
    observer_.began(image, origin);
}

void ImageTable::begin(const Event& event) {
    const auto record = event.as<image_begin_event>();
    if (find(ImageId{record.header.subject}) != nullptr) return;  // a scan saw it first
    const Instant time = to_instant(record.header.time);
    Image& image = add(ImageId{record.header.subject}, time, record.identity);
    image.facts.started = to_wall_time(time);

    const Image* origin = find(ImageId{record.predecessor});
    if (!image.facts.forked) {
        const auto text = event.tail<image_begin_event, char>(record.cmdline_bytes);
        if (!text.empty()) image.facts.cmdline = split_cmdline({text.data(), text.size()});
        image.rss.start_empty();
    } else {
        image.facts.cmdline =
            origin != nullptr ? origin->facts.cmdline : proc_.cmdline(image.live_thread, MAX_CMDLINE_BYTES);
    }
    // A brief process is gone before /proc can be read, but has most often stayed in its parent's cgroup.
    const Image* relative = origin != nullptr ? origin : find_running(image.facts.parent_pid.value_or(Pid{}));
    const bool same_cgroup = relative != nullptr && relative->cgroup == image.cgroup;
    if (same_cgroup) {
        image.facts.unit = relative->facts.unit;
        image.facts.container = relative->facts.container;
    }
    if (!image.facts.forked || !same_cgroup) read_labels(image);
    announce(image, origin);
}

void ImageTable::adopt(Instant time, const image_status& status) {
    const ImageId id{status.image};
    const Image* later = find_running(static_cast<Pid>(status.identity.pid));
    if (find(id) != nullptr || (later != nullptr && later->id > id)) return;
    Image& image = add(id, time, status.identity);
    image.facts.started = to_wall_time(to_instant(status.identity.process_start));
    image.rss.record(time, status.rss);
    image.facts.cmdline = proc_.cmdline(image.live_thread, MAX_CMDLINE_BYTES);
    read_labels(image);
    announce(image, nullptr);
}

void ImageTable::update(Instant time, Image& image, std::span<const image_status> threads) {
    const image_status& status = threads.front();
    // Wait for a second scan without the live thread, since the first may have caught an exit or exec halfway.
    const auto is_live_thread = [&](const image_status& each) {
        return static_cast<Pid>(each.identity.live_thread) == image.live_thread;
    };
    image.scans_without_live_thread =
        std::ranges::any_of(threads, is_live_thread) ? 0 : image.scans_without_live_thread + 1;
    if (image.scans_without_live_thread > 1) image.live_thread = static_cast<Pid>(status.identity.live_thread);

    if (std::exchange(image.cgroup, status.identity.cgroup) != status.identity.cgroup) read_labels(image);
    // Servers give their workers a title just after the fork.
    if (image.facts.forked && image.scans < kScansForTitle && !short_of_memory_) {
        if (auto words = proc_.cmdline(image.live_thread, MAX_CMDLINE_BYTES);
            words && kernel_.image_of(image.facts.pid) == image.id)
            image.facts.cmdline = std::move(words);
    }
    image.scans++;
    if (!image.has_final_rss) image.facts.comm = comm_of(status.identity);  // else it may be the next image's
    image.selected = (status.identity.flags & IMAGE_SELECTED) != 0;
    image.scans_since_gone = 0;
    if (!image.has_final_rss) image.rss.record(time, status.rss);
    observer_.scanned(image, time);
}

void ImageTable::update(Instant time, std::span<const image_status> statuses) {
    // An image whose main thread has ended has a status for each of the others.
    std::map<ImageId, std::vector<image_status>> by_image;
    for (const image_status& status : statuses) {
        if (status.image != 0) by_image[ImageId{status.image}].push_back(status);
    }
    for (const auto& [id, threads] : by_image) {
        adopt(time, threads.front());  // in case its begin event was lost
        if (Image* image = find(id); image != nullptr && !image->ended) update(time, *image, threads);
    }

    // An image that is still exiting, however slowly, is in the kernel's table. One that has just left the table has
    // its end event on the way, so wait a few scans.
    std::vector<Image*> vanished;
    for (const auto& [pid, image] : running_) {
        if (by_image.contains(image->id) || (kernel_.image_of(pid) == image->id && proc_.status(pid))) continue;
        if (++image->scans_since_gone > 2) vanished.push_back(image);
    }
    for (Image* image : vanished) end_unheard(*image, time, ProcessState::Exited);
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
    running_.erase(image.facts.pid);
    ended_.push_back(image.id);
}

void ImageTable::end(const image_end_event& event) {
    Image* image = find(ImageId{event.header.subject});
    if (image == nullptr || image->ended) return;
    retire(*image, to_instant(event.header.time));
    Process& facts = image->facts;
    facts.state = (event.flags & IMAGE_EXECED) != 0 ? ProcessState::Execed : ProcessState::Exited;
    facts.getrusage_max_rss_bytes = event.getrusage_max_rss;
    if (const auto status = static_cast<int>(event.wait_status); facts.state == ProcessState::Exited) {
        if (WIFSIGNALED(status)) facts.exit_signal = WTERMSIG(status);
        if (!WIFSIGNALED(status)) facts.exit_code = WEXITSTATUS(status);
        facts.oom_killed = (event.flags & IMAGE_OOM_KILLED) != 0 && facts.exit_signal == SIGKILL;
    }
    observer_.ended(*image, true);
}

void ImageTable::end_unheard(Image& image, Instant time, ProcessState state) {
    retire(image, time);
    image.facts.state = state;
    kernel_.forget_image(image.facts.pid, image.id);
    observer_.ended(image, false);
}

bool ImageTable::settled(const Image& image, Instant time) {
    return image.ended && (image.has_final_rss || time - *image.ended > kMaxWaitForFinalRss);
}

void ImageTable::trim(Instant time, bool short_of_memory) {
    short_of_memory_ = short_of_memory;
    std::size_t sites = 0;
    std::size_t victims = 0;
    for (const ImageId id : ended_) {
        sites += sites_of(images_.at(id));
        victims += images_.at(id).facts.oom_killed ? 1 : 0;
    }
    std::size_t count = ended_.size();
    const std::size_t limit = short_of_memory ? 0 : config_.max_ended;
    // Images that wait to be handed over are bounded too, in case nothing collects them.
    const std::size_t hard_limit = std::max<std::size_t>(limit, MAX_IMAGES);
    std::erase_if(ended_, [&](ImageId id) {
        const Image& image = images_.at(id);
        if (count <= 1 || (count <= limit && sites <= limit * kEndedSitesPerImage)) return false;
        const bool waits = !settled(image, time) || (config_.hands_over_ended && !image.handed_over);
        if ((waits && count <= hard_limit) || (image.facts.oom_killed && victims <= kMaxOomVictims)) return false;
        count--;
        sites -= sites_of(image);
        victims -= image.facts.oom_killed ? 1 : 0;
        dropped_++;
        observer_.dropped(image);
        images_.erase(id);
        return true;
    });
}

}  // namespace heaptap
