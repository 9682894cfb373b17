// The sentences under a finding that has facts. They hold raw names; see `printable`.
#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

std::vector<std::string> evidence_of(const Finding& finding);
std::vector<std::string> advice_of(const Finding& finding);

}  // namespace heaptap
