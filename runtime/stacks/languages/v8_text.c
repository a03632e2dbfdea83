#include "runtime/stacks/languages/v8_text.h"

#include <string.h>
#include <utf8proc.h>

#include "runtime/stacks/languages/v8_objects.h"

enum { LONGEST_NAME = 4096, MAX_VISITS = 4096, BLOCK_CHARACTERS = 32 << 10 };
// For each process. The TypeScript compiler is a fiftieth of these.
enum { MAX_SOURCE_CHARACTERS = 1 << 29, MAX_LINES = 1 << 22, MAX_SCRIPTS = 1 << 16 };

// Characters that lie side by side.
typedef struct {
    uint64_t address, length, width;
} CharacterRun;

typedef VEC(CharacterRun) CharacterRuns;

typedef struct {
    uint64_t string, start, length;
} Piece;

typedef struct {
    const uint32_t *ends; // the offset of each line's last character
    size_t count;
    bool is_known;
} Lines;

typedef struct {
    uint64_t characters, lines, scripts;
} Spent;

static uint64_t member(Naming *naming, uint64_t object, uint64_t offset) {
    return memory_word(naming->memory, object - 1 + offset);
}

uint64_t v8_type_of(Naming *naming, uint64_t object) {
    uint64_t map = v8_is_object(object) ? member(naming, object, 0) : 0;
    // The collector has just copied it to there.
    if (map && !(map & 1))
        map = memory_word(naming->memory, map);
    uint16_t type = 0;
    return v8_is_object(map) && memory_read(naming->memory, map - 1 + naming->layout->v8.map_type,
                                            &type, sizeof type)
               ? type
               : UINT64_MAX;
}

static uint64_t length_of(Naming *naming, uint64_t string) {
    return memory_number(naming->memory, string - 1 + V8_STRING_LENGTH, 4);
}

// The first of a pair is taken first.
static void split_pair(Naming *naming, Piece pair, Piece parts[2]) {
    uint64_t first = member(naming, pair.string, V8_STRING_BODY), middle = length_of(naming, first);
    uint64_t left = pair.start < middle ? middle - pair.start : 0;
    left = left < pair.length ? left : pair.length;
    parts[0] = (Piece){member(naming, pair.string, V8_STRING_SECOND), pair.start + left - middle,
                       pair.length - left};
    parts[1] = (Piece){first, pair.start, left};
}

static bool find_runs(Naming *naming, uint64_t string, CharacterRuns *runs) {
    enum { HAS_NO_ADDRESS = 16 };
    VEC(Piece) waiting = {0};
    vec_push(naming->arena, &waiting, (Piece){string, 0, length_of(naming, string)});
    for (int visits = 0; waiting.count; visits++) {
        Piece piece = waiting.items[--waiting.count], parts[2] = {{0}};
        uint64_t type = v8_type_of(naming, piece.string), form = type & V8_STRING_FORM;
        if (visits == MAX_VISITS || type >= V8_FIRST_NON_STRING ||
            piece.start + piece.length > length_of(naming, piece.string))
            return false;
        uint64_t width = type & V8_STRING_IS_NARROW ? 1 : 2;
        if (form == V8_STRING_PAIR) {
            split_pair(naming, piece, parts);
        } else if (form == V8_STRING_SLICE || form == V8_STRING_THIN) {
            parts[0] = piece;
            parts[0].string = member(naming, piece.string, V8_STRING_BODY);
            if (form == V8_STRING_SLICE)
                parts[0].start += member(naming, piece.string, V8_STRING_SECOND) >> V8_SMALL_SHIFT;
        } else if (form == V8_STRING_PLAIN ||
                   (form == V8_STRING_EXTERNAL && !(type & HAS_NO_ADDRESS))) {
            uint64_t text = form == V8_STRING_PLAIN
                                ? piece.string - 1 + V8_STRING_BODY
                                : member(naming, piece.string, V8_STRING_SECOND);
            vec_push(naming->arena, runs,
                     (CharacterRun){text + piece.start * width, piece.length, width});
        } else {
            return false;
        }
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            if (parts[i].length)
                vec_push(naming->arena, &waiting, parts[i]);
    }
    return true;
}

static char *as_utf8(Arena *arena, const uint16_t *units, size_t count) {
    enum { HIGH = 0xd800, LOW = 0xdc00, HALF_BITS = 10, REPLACEMENT = 0xfffd };
    char *text = arena_alloc(arena, 3 * count + 1), *end = text;
    for (size_t i = 0; i < count; i++) {
        utf8proc_int32_t character = units[i];
        if (character >> HALF_BITS == HIGH >> HALF_BITS && i + 1 < count &&
            units[i + 1] >> HALF_BITS == LOW >> HALF_BITS)
            character = 0x10000 + ((character - HIGH) << HALF_BITS) + (units[++i] - LOW);
        if (!character || !utf8proc_codepoint_valid(character))
            character = REPLACEMENT;
        end += utf8proc_encode_char(character, (utf8proc_uint8_t *)end);
    }
    return text;
}

char *v8_string(Naming *naming, uint64_t string) {
    CharacterRuns runs = {0};
    naming->memory->has_failed = false;
    uint64_t length = length_of(naming, string);
    if (length > LONGEST_NAME || !find_runs(naming, string, &runs))
        return NULL;
    uint16_t units[LONGEST_NAME];
    size_t count = 0;
    vec_each (run, &runs)
        for (uint64_t i = 0; i < run->length && count < length; i++)
            units[count++] =
                (uint16_t)memory_number(naming->memory, run->address + i * run->width, run->width);
    return naming->memory->has_failed ? NULL : as_utf8(naming->arena, units, count);
}

// ---- Lines

typedef struct {
    VEC(uint32_t) ends;
    uint32_t offset;
    unsigned previous;
} LineSearch;

static void find_line_ends(Arena *arena, LineSearch *search, const uint16_t *block,
                           CharacterRun run) {
    enum { LINE_SEPARATOR = 0x2028, PARAGRAPH_SEPARATOR = 0x2029 };
    for (size_t i = 0; i < run.length; i++, search->offset++) {
        unsigned character = run.width == 1 ? ((const uint8_t *)block)[i] : block[i];
        if (character == '\n' && search->previous == '\r')
            vec_last(&search->ends)++;
        else if (character == '\n' || character == '\r' || character == LINE_SEPARATOR ||
                 character == PARAGRAPH_SEPARATOR)
            vec_push(arena, &search->ends, search->offset);
        search->previous = character;
    }
}

// A source is too large to go through Memory's cache.
static bool search_run(Naming *naming, LineSearch *search, CharacterRun run, Spent *spent) {
    uint16_t block[BLOCK_CHARACTERS];
    for (uint64_t done = 0, count = 0; done < run.length; done += count) {
        count = run.length - done < BLOCK_CHARACTERS ? run.length - done : BLOCK_CHARACTERS;
        spent->characters += count;
        if (spent->characters > MAX_SOURCE_CHARACTERS ||
            spent->lines + search->ends.count > MAX_LINES ||
            !naming->memory->read(naming->memory->source, run.address + done * run.width, block,
                                  count * run.width))
            return false;
        find_line_ends(naming->arena, search, block,
                       (CharacterRun){.length = count, .width = run.width});
    }
    return true;
}

// From the process as it is now, and only if neither the script nor its source has moved.
static Lines read_lines(Naming *naming, uint64_t script, uint64_t number, Spent *spent) {
    const V8Layout *layout = &naming->layout->v8;
    Memory *memory = naming->memory;
    const FrameNote *note = memory->note;
    memory->note = NULL;
    memory_forget(memory);
    uint64_t source = member(naming, script, layout->script_source);
    CharacterRuns runs = {0};
    LineSearch search = {0};
    bool is_read = find_runs(naming, source, &runs);
    uint64_t map = member(naming, source, 0);
    vec_each (run, &runs)
        is_read = is_read && search_run(naming, &search, *run, spent);
    memory_forget(memory);
    is_read = is_read && v8_type_of(naming, script) == layout->script_type &&
              member(naming, script, layout->script_number) == number &&
              member(naming, script, layout->script_source) == source &&
              member(naming, source, 0) == map;
    memory->note = note;
    if (!is_read)
        return (Lines){0};
    spent->lines += search.ends.count;
    return (Lines){
        arena_copy(naming->lasting, search.ends.items, search.ends.count * sizeof(uint32_t)),
        search.ends.count, true};
}

uint32_t v8_line(Naming *naming, uint64_t script, uint32_t offset) {
    const V8Layout *layout = &naming->layout->v8;
    // No path or script has a key of this size.
    const char spent_key[1] = {0};
    Spent *spent = table_find(naming->cache, spent_key, sizeof spent_key);
    if (!spent)
        table_put(naming->lasting, naming->cache, spent_key, sizeof spent_key,
                  spent = arena_new(naming->lasting, Spent));
    // Each worker numbers its own scripts.
    const uint64_t key[] = {script, member(naming, script, layout->script_number)};
    Lines *lines = table_find(naming->cache, key, sizeof key);
    if (!lines && spent->scripts++ < MAX_SCRIPTS)
        table_put(naming->lasting, naming->cache, key, sizeof key,
                  lines = arena_new(naming->lasting, Lines));
    if (lines && !lines->is_known)
        *lines = read_lines(naming, script, key[1], spent);
    if (!lines || !lines->is_known)
        return 0;
    size_t low = 0;
    for (size_t high = lines->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (lines->ends[middle] < offset)
            low = middle + 1;
        else
            high = middle;
    }
    int64_t line = (int64_t)low + 1 +
                   (int32_t)(member(naming, script, layout->script_first_line) >> V8_SMALL_SHIFT);
    return line > 0 ? (uint32_t)line : 0;
}
