// The kernel's ways of hanging a program on an event. Each kind of probe is one record.
// Functions that return an int give a descriptor or a negative errno.
#pragma once

#include <linux/bpf.h>

#include "base/plan.h"

typedef struct {
    enum bpf_prog_type program_type;
    int attach_type;      // for loading
    bool is_typed;        // the verifier is told the probe, so each has its own copy of the program
    bool is_on_every_cpu; // attach once for each
    bool is_return;
    // Null for the programs that the runtime runs itself.
    int (*attach)(int program, const PlanProbe *probe, bool is_return, int cpu);

    // Many probes in one link, for a program loaded with `bulk_attach_type`. May be null.
    int (*attach_bulk)(int program, const PlanProbe *probes, size_t count, bool is_return);
    int bulk_attach_type;
    // How many of the first probes may share a link on this kernel; 0 if the first must be alone.
    size_t (*bulk_length)(const PlanProbe *probes, size_t count);
    bool (*bulk_works)(void);

    // The firings that a link has let pass without calling its program. May be null.
    uint64_t (*missed)(int link);
} AttachMethod;

const AttachMethod *attach_method(AttachKind kind);
// Sets a uprobe or uretprobe that does nothing, in useq's own process, as a plan's would be set.
int attach_to_self(AttachKind kind, PlanProbe probe);
// Whether a uprobe's file has been written to or replaced since the compiler read it. Such a probe
// is refused with ESTALE: at a stale offset it would count something else, or corrupt the program.
bool probed_file_has_changed(const PlanProbe *probe);

typedef VEC(int) Descriptors;

// Closing a link can wait for several RCU grace periods, which those that wait together share.
void close_together(const Descriptors *links);
