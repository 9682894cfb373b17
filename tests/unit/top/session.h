#pragma once

#include <gmock/gmock.h>

#include <clocale>
#include <string>
#include <vector>

#include "cli/top/layout.h"
#include "samples/snapshots.h"

namespace heaptap::top {

class ScopedLocale {
  public:
    explicit ScopedLocale(const char* name) : earlier_(uselocale(newlocale(LC_CTYPE_MASK, name, nullptr))) {}
    ScopedLocale(const ScopedLocale&) = delete;
    ScopedLocale& operator=(const ScopedLocale&) = delete;
    ~ScopedLocale() { freelocale(uselocale(earlier_)); }

  private:
    locale_t earlier_;
};

/// The view without a terminal, over snapshots that the test hands in.
class Session {
  public:
    explicit Session(const Snapshot& snapshot, Size initial = {80, 24}) : size(initial) { refresh(snapshot); }

    void refresh(const Snapshot& snapshot) {
        model.overview = std::make_shared<Snapshot>(snapshot);
        model.detail = nullptr;
        draw();
    }

    std::optional<Action> key(Key code) {
        const auto action = press(code, model, view);
        draw();
        return action;
    }

    void type(std::string_view keys) {
        for (const char code : keys) key(code);
    }

    Screen draw() {
        const auto focus = focused_process(model, view);
        if (focus && model.detail_of(*focus) == nullptr) {
            model.detail = std::make_shared<Detail>(model.overview, *focus, std::vector<std::string>());
        }
        Screen screen = layout(model, view, size);
        view.remember(screen.viewport);
        return screen;
    }

    std::string text() {
        std::string all;
        for (const Line& line : draw().lines) all += line.text() + '\n';
        return all;
    }

    std::string selected_row() {
        for (const Line& line : draw().lines) {
            if (!line.spans().empty() && line.spans().back().style == Style::Selected) return line.text();
        }
        return "";
    }

    ScopedLocale locale{"C.UTF-8"};
    Model model{.origin = "live", .live = true};
    View view;
    Size size;
};

/// `shop` (412), traced with estimates; `db` (77), larger and only watched; `cc1` (900), OOM-killed.
inline Snapshot host_snapshot() {
    Snapshot snapshot = test::estimated_shop_snapshot();
    snapshot.processes[0].tracing = true;
    snapshot.processes[0].heap->traced_seconds = 2;
    Process& db = test::add_process(snapshot, 77, "db");
    db.heap.reset();
    db.rss_bytes = db.max_rss_bytes = 64 * test::kMiB;
    Process& compiler = test::add_process(snapshot, 900, "cc1");
    compiler.heap.reset();
    compiler.state = ProcessState::Exited;
    compiler.ended = snapshot.time;
    compiler.oom_killed = true;
    compiler.max_rss_bytes = 300 * test::kMiB;
    for (Process& process : snapshot.processes) process.image_id = static_cast<ImageId>(process.pid);
    return snapshot;
}

}  // namespace heaptap::top
