#include "runtime/stacks/symbols/symbols.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "host/elf/demangle.h"
#include "host/kernel/clock.h"
#include "host/kernel/kallsyms.h"
#include "runtime/stacks/symbols/identify.h"
#include "runtime/stacks/symbols/plt.h"
#include "runtime/stacks/symbols/symbol_cache.h"

#define UNSIGHTED_LIFE (10 * NANOSECONDS_PER_SECOND)

enum { MAX_ENDED_MEMORY = 32 << 20 }; // some 70,000 images of small programs

struct Symbols {
    Arena arena;
    Kallsyms *kernel;
    Tracker *tracker;
    SymbolCache *cache;
    int sightings; // a BPF map, or -1
    // Copies that outlast the files and caches that they came from, each made once.
    Table strings, readable_names;
};

Symbols *symbols_open(void) {
    Symbols *symbols = must_realloc(NULL, sizeof *symbols);
    *symbols = (Symbols){.tracker = tracker_open(), .cache = symbol_cache_open(), .sightings = -1};
    symbols->kernel = kallsyms_open(&symbols->arena);
    return symbols;
}

void symbols_close(Symbols *symbols) {
    if (!symbols)
        return;
    symbol_cache_close(symbols->cache);
    tracker_close(symbols->tracker);
    arena_free(&symbols->arena);
    free(symbols);
}

const char *symbols_follow_processes(Symbols *symbols, int pid) {
    if (tracker_follow(symbols->tracker, pid))
        return NULL;
    if (errno == EACCES || errno == EPERM)
        return "following processes needs CAP_PERFMON";
    return arena_printf(&symbols->arena, "cannot follow processes: %s", strerror(errno));
}

int symbols_fd(const Symbols *symbols) {
    return tracker_fd(symbols->tracker);
}

static void collect_sightings(Symbols *symbols) {
    if (symbols->sightings >= 0)
        identify_collect(symbols->tracker, symbols->sightings);
}

void symbols_catch_up(Symbols *symbols) {
    tracker_catch_up(symbols->tracker);
    if (tracker_is_untidy(symbols->tracker)) {
        collect_sightings(symbols);
        uint64_t life = symbols->sightings >= 0 ? UNSIGHTED_LIFE : UINT64_MAX;
        tracker_tidy(symbols->tracker, (Retention){MAX_ENDED_MEMORY, life});
        sources_tidy(symbol_cache_sources(symbols->cache));
    }
}

bool symbols_follow_downloads(Symbols *symbols, bool may_wait) {
    return symbol_cache_follow_downloads(symbols->cache, may_wait);
}

void symbols_economize(Symbols *symbols) {
    symbol_cache_economize(symbols->cache);
}

void symbols_use_sightings(Symbols *symbols, int map_fd) {
    symbols->sightings = map_fd;
}

void symbols_note_sighting(Symbols *symbols, ProcessImage image, ImageSighting sighting) {
    tracker_catch_up(symbols->tracker);
    identify_note(symbols->tracker, image, sighting);
}

Tracker *symbols_tracker(Symbols *symbols) {
    return symbols->tracker;
}

static const char *keep(Symbols *symbols, const char *string) {
    return table_keep(&symbols->arena, &symbols->strings, string);
}

static const char *keep_readable(Symbols *symbols, const char *name) {
    const char *readable = table_get(&symbols->readable_names, name);
    if (readable)
        return readable;
    Arena *arena = &symbols->arena;
    name = arena_strdup(arena, name);
    if (ends_with(name, PLT_SUFFIX)) {
        const char *callee = arena_strndup(arena, name, strlen(name) - strlen(PLT_SUFFIX));
        readable = arena_printf(arena, "%s" PLT_SUFFIX, demangle(arena, callee, true));
    } else {
        readable = demangle(arena, name, true);
    }
    table_set(arena, &symbols->readable_names, name, readable);
    return readable;
}

bool symbols_kernel_was_hidden(const Symbols *symbols) {
    return symbols && kallsyms_were_hidden(symbols->kernel);
}

Strings symbols_notes(const Symbols *symbols) {
    return symbols ? sources_notes(symbol_cache_sources(symbols->cache)) : (Strings){0};
}

Frame symbols_kernel_frame(Symbols *symbols, uint64_t address, bool is_return_address) {
    Frame frame = {.address = address, .is_kernel = true};
    KernelSymbol symbol;
    if (address && kallsyms_lookup(symbols->kernel, address - is_return_address, &symbol)) {
        frame.function = keep_readable(symbols, symbol.name);
        frame.offset = symbol.offset + is_return_address;
        frame.file = symbol.module;
    }
    return frame;
}

typedef enum { UNMAPPED, MAPPED, AMBIGUOUS } NameState;

typedef struct {
    NameState standing;
    Frame frame;
    const Mapping *code; // that holds the address, if any; it lasts until the tracker changes
} CachedFrame;

static bool name_from_file(Symbols *symbols, const Mapping *code, uint64_t address, Frame *frame) {
    ElfSymbols *file = symbol_cache_file(symbols->cache, code->file);
    ElfPlace place = file ? elf_symbols_find(file, code, address) : (ElfPlace){0};
    if (place.name) {
        frame->function = keep_readable(symbols, place.name);
        frame->offset = place.offset;
        frame->file = keep(symbols, mapped_file_path(code->file));
    }
    return place.name != NULL;
}

static bool name_from_perf_map(Symbols *symbols, const Image *image, uint64_t address,
                               Frame *frame) {
    if (!image->jit.folder)
        return false;
    const NamedRange *range =
        perf_map_find(symbol_cache_perf_map(symbols->cache, image), image, address);
    if (range) {
        frame->function = keep_readable(symbols, range->name);
        frame->offset = address - range->start;
    }
    return range != NULL;
}

static Frame look_in_code(Symbols *symbols, const Image *image, const Mapping *code,
                          uint64_t address) {
    Frame frame = {0};
    if (code->file) {
        if (name_from_file(symbols, code, address, &frame))
            return frame;
        frame.file = keep(symbols, mapped_file_path(code->file));
        frame.offset = address - code->start + code->offset;
    }
    name_from_perf_map(symbols, image, address, &frame);
    return frame;
}

static CachedFrame look_in_image(Symbols *symbols, const Image *image, uint64_t address) {
    Covering covering = mappings_find(&image->mappings, address, image->in_use);
    if (covering.is_ambiguous)
        return (CachedFrame){.standing = AMBIGUOUS};
    if (covering.mapping)
        return (CachedFrame){MAPPED, look_in_code(symbols, image, covering.mapping, address),
                             covering.mapping};
    Frame frame = {0};
    // Only code is followed, but where a file's code is says where its variables are.
    for (int is_below = 1; is_below >= 0; is_below--) {
        const Mapping *code =
            mappings_nearest_file(&image->mappings, address, is_below, image->in_use);
        if (code && name_from_file(symbols, code, address, &frame))
            return (CachedFrame){MAPPED, .frame = frame};
    }
    // A JIT compiler may make more mappings than are remembered.
    return (CachedFrame){name_from_perf_map(symbols, image, address, &frame) ? MAPPED : UNMAPPED,
                         .frame = frame};
}

static bool frames_agree(const Frame *left, const Frame *right) {
    return left->function == right->function && left->file == right->file &&
           left->offset == right->offset;
}

static CachedFrame look_up(Symbols *symbols, ProcessImage identity, uint64_t address) {
    CachedFrame best = {.standing = UNMAPPED};
    Candidates candidates = identify_candidates(symbols->tracker, identity);
    for (size_t i = 0; i < candidates.count; i++) {
        CachedFrame answer = look_in_image(symbols, candidates.items[i], address);
        if (answer.standing == UNMAPPED)
            continue;
        if (answer.standing == AMBIGUOUS ||
            (best.standing != UNMAPPED && !frames_agree(&best.frame, &answer.frame)))
            return (CachedFrame){.standing = AMBIGUOUS};
        best = answer;
    }
    return best;
}

// Whether /proc may know something that the tracker does not.
static bool is_worth_a_look(const Symbols *symbols, ProcessImage identity) {
    const Image *newest = images_newest(tracker_images(symbols->tracker), (int)identity.pid);
    const Image *exact = identify_exactly(symbols->tracker, identity);
    if (exact && exact->in_use.until != STILL_IN_USE && !exact->ended_in_gap)
        return false;
    return !newest || clock_now() >= newest->next_snapshot;
}

static CachedFrame find_user_frame(Symbols *symbols, ProcessImage image, uint64_t address,
                                   bool is_return_address) {
    if (!image.pid || !address)
        return (CachedFrame){.frame.address = address};
    // Even an address that has a name may have been given to another file meanwhile.
    const Image *exact = identify_exactly(symbols->tracker, image);
    if (!exact || exact->in_use.until == STILL_IN_USE)
        symbols_catch_up(symbols);
    if (!exact)
        collect_sightings(symbols);
    CachedFrame answer = look_up(symbols, image, address - is_return_address);
    if (answer.standing == UNMAPPED && is_worth_a_look(symbols, image) &&
        tracker_look_at(symbols->tracker, (int)image.pid, false))
        answer = look_up(symbols, image, address - is_return_address);
    answer.frame.address = address;
    if (answer.frame.function || answer.frame.file)
        answer.frame.offset += is_return_address;
    return answer;
}

Frame symbols_user_frame(Symbols *symbols, ProcessImage image, uint64_t address,
                         bool is_return_address) {
    return find_user_frame(symbols, image, address, is_return_address).frame;
}

static SourcePlaces find_source(Symbols *symbols, const Mapping *code, uint64_t address) {
    ElfSymbols *file = code && code->file ? symbol_cache_file(symbols->cache, code->file) : NULL;
    return file ? elf_symbols_source(file, code, address) : (SourcePlaces){0};
}

void symbols_add_user_frames(Symbols *symbols, ProcessImage image, uint64_t address,
                             bool is_return_address, Arena *arena, Frames *frames) {
    CachedFrame holder = find_user_frame(symbols, image, address, is_return_address);
    SourcePlaces places = find_source(symbols, holder.code, address - is_return_address);
    if (!places.count)
        vec_push(arena, frames, holder.frame);
    vec_each (place, &places) {
        if (place->is_wrapper && (is_return_address || place != places.items))
            continue;
        Frame frame = holder.frame;
        frame.is_inlined = place != &vec_last(&places);
        // The function that holds the code keeps its symbol's name, which the offset is from.
        if (frame.is_inlined)
            frame.function = keep_readable(symbols, place->function);
        frame.source = place->source ? keep(symbols, place->source) : NULL;
        frame.line = place->line;
        vec_push(arena, frames, frame);
    }
}
