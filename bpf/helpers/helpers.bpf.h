// The kernel helpers that the programs use. The programs are built twice: with the helpers of Linux 5.19, and with only
// those of 5.10. Both headers define the same names, and full.bpf.h documents them.
#pragma once

#ifdef BASIC_HELPERS
#include "bpf/helpers/basic.bpf.h"
#else
#include "bpf/helpers/full.bpf.h"
#endif
