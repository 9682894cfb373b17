// The sentences under a finding, which must have facts. Names in them are unescaped; see `printable`.
#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

std::vector<std::string> evidence_of(const Finding& finding);
std::vector<std::string> advice_of(const Finding& finding);

}  // namespace heaptap
