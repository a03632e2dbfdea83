// The BPF ELF object that the build makes of probe.bpf.c.
#pragma once

#include <stddef.h>

extern const unsigned char unwinder_object[];
extern const size_t unwinder_object_size;
// The same for kernels without bpf_loop.
extern const unsigned char bounded_unwinder_object[];
extern const size_t bounded_unwinder_object_size;
