#pragma once

namespace heaptap::test {

/// Whether this is a guest of tests/vm/run, where the whole system may be traced and timings mean nothing.
bool in_guest();

}  // namespace heaptap::test
