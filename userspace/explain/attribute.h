// Step 3, attribute: divides each total's growth among its parts. It changes no total.
#pragma once

#include "explain/judge.h"

namespace heaptap {

/// A part, whose finding has its share of the growth.
struct Attributed {
    Part part;
    bool is_filled_by_others = false;  // shared memory that grows, but not by this process
};

/// Lists the blocks by holder if the holders explain the growth, else by size class.
std::vector<Attributed> attribute(const Readings& readings, const Judgement& judgement);

}  // namespace heaptap
