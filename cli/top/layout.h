#pragma once

#include <optional>

#include "cli/top/line.h"
#include "cli/top/model.h"
#include "cli/top/view.h"

namespace heaptap::top {

struct Size {
    int width = 0;
    int height = 0;
};

struct Screen {
    Lines lines;  // exactly as many as the terminal has, and none too wide
    Viewport viewport;
    std::optional<int> caret;  // its column in the last line, while the filter is typed
};

/// Depends on nothing but its arguments and the locale.
Screen layout(const Model& model, const View& view, Size size);

}  // namespace heaptap::top
