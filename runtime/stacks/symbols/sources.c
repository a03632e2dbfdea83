#include "runtime/stacks/symbols/sources.h"

#include <string.h>
#include <sys/queue.h>

#include "base/table.h"
#include "base/text.h"
#include "host/elf/debug_file.h"
#include "host/elf/source/dwarf_source.h"

enum {
    MAX_OPEN_FILES = 24,
    MAX_LEARNT_MEMORY = 4 << 20,
    MAX_FIXED_MEMORY = 16 << 20,
    MAX_NOTES = 8,
    // What one file may cost at first. Each second of a run earns it a little more, up to the same.
    MAX_INFLATED = 512 << 20,
    INFLATED_PER_SECOND = 16 << 20,
    TIME_SHARE = 10,
};

// No real file comes near it, even on a slow machine.
#define MAX_READING_TIME (10 * NANOSECONDS_PER_SECOND)
#define LONGEST_IDLE (60 * NANOSECONDS_PER_SECOND)

struct FileSource {
    Sources *sources;
    TAILQ_ENTRY(FileSource) in_open;
    DwarfSource *dwarf; // null unless it is open
    bool may_download, awaits_download, has_none;
    Effort effort;
    uint64_t time_left, last_used;
    Arena arena;
    Table strings;
};

struct Sources {
    bool is_off;
    Arena arena;
    Downloads *downloads;
    TAILQ_HEAD(, FileSource) open; // the stalest first
    size_t open_count;
    Strings notes;
};

Sources *sources_open(Downloads *downloads) {
    Sources *sources = must_realloc(NULL, sizeof *sources);
    *sources = (Sources){.downloads = downloads};
    TAILQ_INIT(&sources->open);
    return sources;
}

void sources_close(Sources *sources) {
    arena_free(&sources->arena);
    free(sources);
}

static void close_dwarf(FileSource *source) {
    if (!source->dwarf)
        return;
    dwarf_source_close(source->dwarf);
    source->dwarf = NULL;
    TAILQ_REMOVE(&source->sources->open, source, in_open);
    source->sources->open_count--;
}

void sources_tidy(Sources *sources) {
    while (sources->open_count &&
           clock_now() - TAILQ_FIRST(&sources->open)->last_used > LONGEST_IDLE)
        close_dwarf(TAILQ_FIRST(&sources->open));
}

Strings sources_notes(const Sources *sources) {
    return sources->notes;
}

void sources_turn_off(Sources *sources) {
    sources->is_off = true;
}

FileSource *file_source_new(Sources *sources, bool may_download) {
    FileSource *source = must_realloc(NULL, sizeof *source);
    *source = (FileSource){sources, .may_download = may_download, .effort.inflatable = MAX_INFLATED,
                           .time_left = MAX_READING_TIME, .last_used = clock_now()};
    source->has_none = sources->is_off;
    return source;
}

void file_source_free(FileSource *source) {
    if (!source)
        return;
    close_dwarf(source);
    arena_free(&source->arena);
    free(source);
}

bool file_source_awaits_download(const FileSource *source) {
    return source->awaits_download;
}

size_t file_source_memory(const FileSource *source) {
    return arena_size(&source->arena);
}

static bool download(FileSource *source, const uint8_t *build_id, size_t length, ElfFile *debug) {
    DownloadStatus status =
        source->may_download ? downloads_fetch(source->sources->downloads, build_id, length, debug)
                             : DOWNLOAD_ABSENT;
    source->awaits_download |= status == DOWNLOAD_PENDING;
    return status == DOWNLOAD_FOUND;
}

static bool open_holder(FileSource *source, MappedFile *file, ElfFile *holder) {
    ElfFile elf;
    if (!mapped_file_open_elf(file, &elf) || elf_has_dwarf(&elf)) {
        *holder = elf;
        return elf.elf != NULL;
    }
    const uint8_t *build_id = NULL;
    size_t length = elf_file_build_id(&elf, &build_id);
    if ((mapped_file_open_debug(file, &elf, holder) ||
         download(source, build_id, length, holder)) &&
        !elf_has_dwarf(holder))
        elf_file_close(holder);
    elf_file_close(&elf);
    return holder->elf != NULL;
}

static void open_dwarf(FileSource *source, MappedFile *file, Arena *arena) {
    ElfFile holder = {0}, shared = {0};
    source->has_none = !open_holder(source, file, &holder);
    if (source->has_none)
        return;
    SharedLink link;
    if (debug_file_shared_link(arena, &holder, &link) &&
        !debug_file_open_shared_local(mapped_file_root(file, arena), &link, &shared))
        download(source, link.id, link.id_length, &shared);
    source->dwarf = dwarf_source_open(&holder, &shared, mapped_file_path(file), &source->effort);
    TAILQ_INSERT_TAIL(&source->sources->open, source, in_open);
    source->sources->open_count++;
}

// The file that was used last stays open.
static void make_room(Sources *sources) {
    size_t learnt = 0, fixed = 0;
    FileSource *each;
    TAILQ_FOREACH(each, &sources->open, in_open) {
        learnt += dwarf_source_learnt_memory(each->dwarf);
        fixed += dwarf_source_fixed_memory(each->dwarf);
    }
    TAILQ_FOREACH(each, &sources->open, in_open) {
        if (learnt <= MAX_LEARNT_MEMORY)
            break;
        learnt -= dwarf_source_learnt_memory(each->dwarf);
        dwarf_source_forget(each->dwarf);
    }
    while (sources->open_count > (fixed > MAX_FIXED_MEMORY ? 1 : MAX_OPEN_FILES)) {
        fixed -= dwarf_source_fixed_memory(TAILQ_FIRST(&sources->open)->dwarf);
        close_dwarf(TAILQ_FIRST(&sources->open));
    }
}

static void give_up(FileSource *source, const char *path) {
    static const char *const reasons[] = {
        [EFFORT_DAMAGED] = "is damaged, or changed during the run",
        [EFFORT_TOO_COMPRESSED] = "would take too long to inflate; run `objcopy "
                                  "--decompress-debug-sections` on the file that holds it",
        [EFFORT_TOO_LARGE] = "would take too long to read"};
    Sources *sources = source->sources;
    close_dwarf(source);
    source->has_none = true;
    if (sources->notes.count == MAX_NOTES)
        return;
    const char *note =
        arena_printf(&sources->arena,
                     "some frames in %s lack inlined functions and lines: its debug information %s",
                     path, reasons[source->effort.state]);
    if (!vec_any(known, &sources->notes, equal(*known, note)))
        vec_push(&sources->arena, &sources->notes, note);
}

static void refill_effort(FileSource *source) {
    uint64_t idle = clock_now() - source->last_used;
    source->effort.inflatable =
        clock_earlier(MAX_INFLATED, source->effort.inflatable +
                                        idle / MILLISECOND * (INFLATED_PER_SECOND / 1000));
    source->time_left = clock_earlier(MAX_READING_TIME, source->time_left + idle / TIME_SHARE);
}

SourcePlaces file_source_find(FileSource *source, MappedFile *file, uint64_t as_linked,
                              Arena *arena) {
    if (source->has_none)
        return (SourcePlaces){0};
    refill_effort(source);
    if (!source->dwarf)
        open_dwarf(source, file, arena);
    if (!source->dwarf)
        return (SourcePlaces){0};
    Sources *sources = source->sources;
    TAILQ_REMOVE(&sources->open, source, in_open);
    TAILQ_INSERT_TAIL(&sources->open, source, in_open);
    uint64_t deadline = source->effort.deadline = effort_clock() + source->time_left;
    SourcePlaces places =
        dwarf_source_find(source->dwarf, mapped_file_root(file, arena), as_linked, arena);
    source->last_used = clock_now();
    source->time_left = deadline - clock_earlier(deadline, effort_clock());
    vec_each (place, &places) {
        place->function = table_keep(&source->arena, &source->strings, place->function);
        place->source = table_keep(&source->arena, &source->strings, place->source);
    }
    if (source->effort.state)
        give_up(source, mapped_file_path(file));
    make_room(sources);
    return places;
}
