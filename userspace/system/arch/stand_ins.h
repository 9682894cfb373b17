// Functions in heaptap that it probes, to time traps and to test return probes. The kernel emulates the first
// instruction of each, except the stepped one. Each returns null, so that nothing is recorded.
#pragma once

#include <cstdint>

extern "C" {
void* heaptap_emulated_free(std::uint64_t);
void* heaptap_stepped_free(std::uint64_t);
void* heaptap_emulated_malloc(std::uint64_t);
void* heaptap_filtered_malloc(std::uint64_t);
}
