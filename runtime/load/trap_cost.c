#include "runtime/load/trap_cost.h"

#include <link.h>

#include "host/kernel/clock.h"
#include "runtime/load/attach.h"

enum { BATCHES = 16, CALLS_PER_BATCH = 16 };

typedef void ProbedFunction(void);

// With a frame pointer it starts with a push, as most functions do. The kernel emulates that, and
// steps over a return, like most other instructions, at the cost of a second trap.
__attribute__((noinline, no_sanitize_address)) static void framed_function(void) {
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
}

__attribute__((noinline, no_sanitize_address)) static void bare_return(void) {
    __asm__ volatile("");
}

// Turns the address at `place` into an offset in the file. The program itself comes first.
static int find_offset(struct dl_phdr_info *object, size_t size, void *place) {
    (void)size;
    uint64_t *address = place, within = *address - object->dlpi_addr;
    *address = 0;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && within - segment->p_vaddr < segment->p_filesz)
            *address = within - segment->p_vaddr + segment->p_offset;
    }
    return 1;
}

static uint64_t quickest_call(ProbedFunction *volatile function) {
    uint64_t quickest = NEVER;
    for (int batch = 0; batch < BATCHES; batch++) {
        uint64_t start = clock_now();
        for (int call = 0; call < CALLS_PER_BATCH; call++)
            function();
        quickest = clock_earlier(quickest, clock_now() - start);
    }
    return quickest / CALLS_PER_BATCH;
}

uint64_t trap_cost_measure(AttachKind kind, Attachments *probes, Arena *arena) {
    ProbedFunction *function = kind == ATTACH_URETPROBE ? bare_return : framed_function;
    PlanProbe probe = {.path = "/proc/self/exe", .offset = (uintptr_t)function};
    dl_iterate_phdr(find_offset, &probe.offset);
    int link = probe.offset ? attach_to_self(ATTACH_UPROBE, probe) : -1;
    if (link < 0)
        return 0;
    // Closing it would stall the run for several grace periods.
    vec_push(arena, &probes->links, link);
    return quickest_call(function);
}
