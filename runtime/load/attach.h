// The kernel's ways of attaching a program to an event.
// Functions that return an int give a descriptor or a negative errno.
#pragma once

#include <linux/bpf.h>
#include <linux/perf_event.h>

#include "base/plan.h"

// How a program must be loaded.
typedef struct {
    enum bpf_prog_type type;
    int attach_type;
} ProgramType;

ProgramType program_type_for(AttachKind kind, bool is_for_bulk);

// The verifier is told the probe, so each has its own copy of the program.
static inline bool attach_is_typed(AttachKind kind) {
    return program_type_for(kind, false).type == BPF_PROG_TYPE_TRACING;
}

static inline bool attach_is_kprobe(AttachKind kind) {
    return kind == ATTACH_KPROBE || kind == ATTACH_KRETPROBE;
}

// Not for the programs that the runtime calls. Only ATTACH_PERF_EVENT is for one `cpu`.
int attach_probe(AttachKind kind, int program, const PlanProbe *probe, int cpu);
// Many kprobes or uprobes in one link, for a program that was loaded for that.
int attach_in_bulk(AttachKind kind, int program, const PlanProbe *probes, size_t count);
// How many of the first probes may share a link; 0 if the first must be alone.
size_t attach_bulk_length(AttachKind kind, const PlanProbe *probes, size_t count);
bool attach_bulk_works(AttachKind kind);
// The firings that a link has let pass without calling its program.
uint64_t kprobe_misses(int link);
// Whether the kernel counts the skipped runs of a kprobe or a classic tracepoint, given its link.
bool link_counts_misses(int link);

int open_perf_event(struct perf_event_attr attributes, int pid, int cpu);
// Closes `event`, which the link keeps open. It may be a negative errno.
int link_to_event(int program, int event, uint64_t cookie);

typedef void IteratorOutput(void *context, const void *words, size_t size);
// Runs an iterator to its end, and gives what it writes to `output`, if any. Returns 0 or an errno.
int iterator_run(int link, IteratorOutput *output, void *context);
// Sets a uprobe or uretprobe that does nothing, in useq's own process, as a plan's would be set.
int attach_to_self(AttachKind kind, PlanProbe probe);
// Whether a uprobe's file has been written to or replaced since the compiler read it. Such a probe
// is refused with ESTALE: at a stale offset it would count something else, or corrupt the program.
bool probed_file_has_changed(const PlanProbe *probe);

typedef VEC(int) Descriptors;

// Closing a link can wait for several RCU grace periods, which those that wait together share.
void close_together(const Descriptors *links);
