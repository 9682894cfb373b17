// Step 3, attribute: shares out the growth that has been judged among the parts. It changes no total.
#pragma once

#include "explain/judge.h"

namespace heaptap {

/// A part, whose finding has its share of the growth.
struct Attributed {
    Part part;
    bool is_filled_by_others = false;  // shared memory that grows, but not by this process
};

/// The blocks are listed by their holders if those account for the growth, and else by their sizes.
std::vector<Attributed> attribute(const Readings& readings, const Judgement& judgement);

}  // namespace heaptap
