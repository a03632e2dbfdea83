// Output formats. Each turns results into text, and none reads the kernel or writes a file.
#pragma once

#include <time.h>

#include "base/terminal.h"
#include "runtime/output/result.h"

typedef struct Gallery Gallery;

// Where a format writes, and what it remembers from one call to the next.
typedef struct {
    Text *text;
    Arena *scratch; // emptied between calls
    Arena *lasting;
    Gallery *gallery; // of a format that draws
    Terminal terminal;
    bool is_used;            // a query has printed something
    const Trace *open_trace; // whose header the next event would stand under
    time_t formatted_second; // breaking a time down costs more than the rest of an event
    char formatted_time[32];
} Page;

typedef enum {
    MESSAGE_PRINTF,
    MESSAGE_TIME,
    MESSAGE_CAT,
    MESSAGE_JOIN,
    MESSAGE_SYSTEM,
} MessageKind;

// From errorf() or warnf().
typedef struct {
    bool is_error;
    Bytes text;
    const char *file;
    unsigned line, column;
} Complaint;

enum { DRAWS_STACKS = 1 << 0, DRAWS_CHARTS = 1 << 1 };

typedef struct {
    const char *name;
    const char *endings[3]; // of the files that imply it
    // A format that draws is given only such results, and has no `event`, `value` or `message`.
    unsigned draws;
    // Only in a program with a query, or for a format that draws. Either may be null.
    void (*start)(Page *page, const RunStart *start);
    void (*end)(Page *page, const RunEnd *end);
    void (*result)(Page *page, const Result *result);
    void (*event)(Page *page, const Event *event);
    void (*map)(Page *page, const MapResult *map);
    void (*value)(Page *page, const Value *value);
    void (*message)(Page *page, MessageKind kind, Bytes text);
    // Null when these belong on standard error.
    void (*complaint)(Page *page, const Complaint *complaint);
    // Stands between what blocks printed on the way and the maps that print at exit.
    const char *before_last_maps;
} OutputFormat;

extern const OutputFormat text_format, json_format, folded_format, svg_format;
// Ends with a null.
extern const OutputFormat *const output_formats[];

// Null when its ending implies none.
const OutputFormat *output_format_for_file(const char *path);

// The time, to `decimals` places of a second. A page keeps to one `format` and one zone.
void page_add_time(Page *page, uint64_t time, const char *format, bool is_local, int decimals);
