// What the programs ask of the kernel. They are built twice: with the helpers of Linux 5.19, and with only those
// of 5.10. Both headers define the same names, and full.bpf.h says what they mean.
#pragma once

#ifdef BASIC_HELPERS
#include "bpf/helpers/basic.bpf.h"
#else
#include "bpf/helpers/full.bpf.h"
#endif
