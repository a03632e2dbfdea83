// A BPF program that does nothing, for trying out whether the kernel will attach one.
#pragma once

#include <linux/bpf.h>
#include <stdint.h>

// `btf_id` is that of the function to attach to, or 0. Returns a descriptor or a negative errno.
int empty_program_load(enum bpf_prog_type type, enum bpf_attach_type attach_type, uint32_t btf_id);
