// Maps a file's code into itself, and prints the frames that a stack would have at each address.
// Usage: useq-symbolize FILE < ADDRESSES, in hex and as linked
// For each address it prints a line for each frame, innermost first, and then an empty one.
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host/elf/elf_file.h"
#include "runtime/stacks/symbols/symbols.h"
#include "runtime/stacks/symbols/tracker.h"

// Returns what to add to an address as linked.
static uint64_t map_code(const char *path) {
    ElfFile file;
    GElf_Phdr segment;
    for (int i = 0; (i || elf_file_open(&file, NULL, path)) && gelf_getphdr(file.elf, i, &segment);
         i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
            continue;
        uint64_t lead = segment.p_offset % (uint64_t)getpagesize();
        void *code = mmap(NULL, lead + segment.p_filesz, PROT_READ | PROT_EXEC, MAP_PRIVATE,
                          file.fd, (off_t)(segment.p_offset - lead));
        elf_file_close(&file);
        if (code == MAP_FAILED)
            break;
        return (uint64_t)code + lead - segment.p_vaddr;
    }
    fprintf(stderr, "cannot map the code of %s\n", path);
    exit(1);
}

int main(int count, char **arguments) {
    uint64_t shift = map_code(count == 2 ? arguments[1] : "");
    Symbols *symbols = symbols_open();
    const Image *own = tracker_look_at(symbols_tracker(symbols), getpid(), false);
    ProcessImage image = {.pid = (uint32_t)getpid(), .started = own->born.from};
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        Arena arena = {0};
        Frames frames = {0};
        symbols_add_user_frames(symbols, image, strtoull(line, NULL, 16) + shift, false, &arena,
                                &frames);
        vec_each (frame, &frames)
            printf("%s\t%s\t%" PRIu32 "\n", frame->function ? frame->function : "",
                   frame->source ? frame->source : "", frame->line);
        puts("");
        fflush(stdout);
        arena_free(&arena);
    }
    Strings notes = symbols_notes(symbols);
    vec_each (note, &notes)
        fprintf(stderr, "note: %s\n", *note);
    symbols_close(symbols);
    return 0;
}
