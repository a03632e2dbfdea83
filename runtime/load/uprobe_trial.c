#include "runtime/load/uprobe_trial.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host/arch/arch.h"
#include "host/proc/foreign_files.h"
#include "runtime/load/load_errors.h"

static bool is_doubtful(int fd, uint64_t offset) {
    uint8_t code[LONGEST_INSTRUCTION] = {0};
    return pread(fd, code, sizeof code, (off_t)offset) > 0 &&
           arch_native()->may_refuse_uprobe(code);
}

static int try_in_own_mapping(int fd, PlanProbe probe, Attachments *probes, Arena *arena) {
    uint64_t page = (uint64_t)getpagesize();
    void *mapping = mmap(NULL, page, PROT_READ, MAP_PRIVATE, fd, (off_t)(probe.offset & -page));
    if (mapping == MAP_FAILED)
        return 0;
    probe.semaphore_offset = 0;
    int link = attach_to_self(ATTACH_UPROBE, probe);
    if (link >= 0)
        vec_push(arena, &probes->links, link);
    munmap(mapping, page);
    // On arm64 the kernel gives the same answer as to a malformed request, which this is not.
    if (link == -EINVAL)
        return ENOEXEC;
    return is_refusal_of_instruction(-link) ? -link : 0;
}

int uprobe_trial(const PlanProbe *probe, Attachments *probes, Arena *arena) {
    int fd = open_regular_file(NULL, probe->path);
    if (fd < 0)
        return 0;
    int error = is_doubtful(fd, probe->offset) ? try_in_own_mapping(fd, *probe, probes, arena) : 0;
    close(fd);
    return error;
}
