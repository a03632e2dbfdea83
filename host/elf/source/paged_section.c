// A section's addresses start with no access. Touching one raises SIGSEGV, whose handler reads that
// piece and takes away the oldest. The handler may allocate: it only interrupts code that is
// reading debug information, and never the allocator.
#include "host/elf/source/paged_section.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

enum {
    MAX_RESIDENT_BYTES = 4 << 20,
    MAX_PIECES = MAX_RESIDENT_BYTES / SECTION_PIECE,
    TRAILING_ZEROS = 64
};

// A file can claim any size, and a few such claims would take all of useq's addresses.
#define LARGEST_SECTION (32ULL << 30)

typedef struct PagedSection {
    LIST_ENTRY(PagedSection) link;
    uint8_t *bytes;
    size_t reserved, step; // a step is whole pieces and whole pages
    SectionReader *reader;
    Effort *effort;
} PagedSection;

typedef struct {
    const PagedSection *section; // null once that is unmapped
    uint8_t *bytes;
} ResidentPiece;

static struct {
    LIST_HEAD(, PagedSection) sections;
    ResidentPiece pieces[MAX_PIECES]; // a ring
    size_t oldest, count, resident_bytes;
    struct sigaction displaced;
} paging;

static void *reserve(void *place, size_t size) {
    return mmap(place, size, PROT_NONE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (place ? MAP_FIXED : 0), -1, 0);
}

static void drop_oldest(void) {
    ResidentPiece *piece = &paging.pieces[paging.oldest];
    if (piece->section) {
        reserve(piece->bytes, piece->section->step);
        paging.resident_bytes -= piece->section->step;
    }
    *piece = (ResidentPiece){0};
    paging.oldest = (paging.oldest + 1) % MAX_PIECES;
    paging.count--;
}

static void bring_in(const PagedSection *section, size_t start) {
    uint8_t *bytes = section->bytes + start;
    while (paging.count == MAX_PIECES || paging.resident_bytes > MAX_RESIDENT_BYTES)
        drop_oldest();
    if (mmap(bytes, section->step, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_POPULATE, -1, 0) == MAP_FAILED)
        exit_out_of_memory();
    paging.pieces[(paging.oldest + paging.count++) % MAX_PIECES] = (ResidentPiece){section, bytes};
    paging.resident_bytes += section->step;
    SectionReader *reader = section->reader;
    size_t filled = 0;
    while (filled < section->step && start + filled < reader->size &&
           effort_has_time(section->effort) &&
           section_reader_read(reader, start + filled, bytes + filled, section->effort))
        filled += SECTION_PIECE;
    if (filled && start + filled > reader->size)
        filled = reader->size - start;
    memset(bytes + filled, 0, section->step - filled);
}

static void on_fault(int signal, siginfo_t *fault, void *context) {
    (void)context;
    int error = errno;
    const PagedSection *section;
    size_t offset = 0;
    LIST_FOREACH(section, &paging.sections, link) {
        offset = (uintptr_t)fault->si_addr - (uintptr_t)section->bytes;
        if (offset < section->reserved)
            break;
    }
    // Any other fault comes again, and ends useq as it would have.
    if (section)
        bring_in(section, offset - offset % section->step);
    else
        sigaction(signal, &paging.displaced, NULL);
    errno = error;
}

void paged_sections_begin(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO},
              &paging.displaced);
    // A process inherits its mask, and a fault that is blocked is fatal.
    sigset_t faults;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
}

void paged_sections_end(void) {
    sigaction(SIGSEGV, &paging.displaced, NULL);
}

static void unmap(void *resource) {
    PagedSection *section = resource;
    for (ResidentPiece *piece = paging.pieces; piece < paging.pieces + MAX_PIECES; piece++) {
        if (piece->section == section) {
            piece->section = NULL;
            paging.resident_bytes -= section->step;
        }
    }
    LIST_REMOVE(section, link);
    munmap(section->bytes, section->reserved);
}

ByteCursor paged_section_map(Arena *arena, SectionReader *reader, Effort *effort) {
    size_t step = round_up(SECTION_PIECE, (uint64_t)getpagesize());
    size_t reserved = round_up(reader->size + TRAILING_ZEROS, step);
    uint8_t *bytes =
        reader->size && reader->size <= LARGEST_SECTION ? reserve(NULL, reserved) : MAP_FAILED;
    if (bytes == MAP_FAILED)
        return (ByteCursor){0};
    PagedSection *section = arena_make(arena, PagedSection, .bytes = bytes, .reserved = reserved,
                                       .step = step, .reader = reader, .effort = effort);
    LIST_INSERT_HEAD(&paging.sections, section, link);
    arena_on_free(arena, unmap, section);
    return (ByteCursor){bytes, reader->size};
}
