#pragma once

#include <sstream>

#include "subject.h"

namespace heaptap::census {

/// A shape of the program `live_heaps`, with its own account of it.
class LiveHeap : public Subject {
  public:
    explicit LiveHeap(const std::string& shape, const std::string& library = {},
                      const std::string& program = "live_heaps")
        : Subject({"/usr/bin/env", "LD_PRELOAD=" + library, test::program_path(program), shape}) {
        tell("nothing");
    }

    void tell(const std::string& command) {
        std::istringstream(ask(command)) >> nodes >> first_node >> root;
        wait_for_read();
    }

    /// The finding that has the first node. Throws if none does.
    Finding finding() { return finding_in(look({.witnesses = {first_node}})); }

    /// The same, while the heap grows between any two steps of the look.
    Finding finding_while_growing() {
        const auto grow = [&](std::string_view /*stage*/, double /*share*/) { tell("grow"); };
        return finding_in(look({.witnesses = {first_node}, .progress = grow}));
    }

    static Finding finding_in(const Result& result) {
        const auto found = std::ranges::find(result.findings, result.witnesses.at(0).finding.value(), &Finding::key);
        return result.findings.at(found - result.findings.begin());
    }

    std::uint64_t nodes = 0;
    std::uint64_t first_node = 0;
    std::uint64_t root = 0;  // the address of the word that holds all nodes
};

}  // namespace heaptap::census
