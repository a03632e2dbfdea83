// Output formats. Each turns results into text, and none reads the kernel or writes a file.
#pragma once

#include <time.h>

#include "base/terminal.h"
#include "runtime/output/result.h"
#include "runtime/output/verdicts.h"

typedef struct Gallery Gallery;

// Where a format writes, and what it remembers from one call to the next.
typedef struct {
    Text *text;
    Arena *scratch; // emptied between calls
    Arena *lasting;
    Gallery *gallery; // of a format that draws
    void *memory;     // of any other that needs one
    const char *path; // of the file, or null
    Terminal terminal;
    bool is_saved;           // it is the file of --save
    bool is_of_blocks;       // the run has no query
    bool joins_runs;         // it shows several saved runs as one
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

typedef struct {
    MessageKind kind;
    Bytes text;
} Message;

// From errorf() or warnf().
typedef struct {
    bool is_error;
    Bytes text;
    const char *file;
    unsigned line, column;
} Complaint;

typedef enum {
    ENTRY_START,
    ENTRY_END,
    ENTRY_RESULT,
    ENTRY_EVENT,
    ENTRY_MAP,
    ENTRY_VALUE,
    ENTRY_MESSAGE,
    ENTRY_COMPLAINT,
    ENTRY_USE,
    ENTRY_CHECK,
    ENTRY_FINDING,
    ENTRY_SHEET,
} EntryKind;

// One thing to print, which is one line of a saved run.
typedef struct {
    EntryKind kind;
    union {
        const RunStart *start;
        const RunEnd *end;
        const Result *result;
        const Event *event;
        const MapResult *map;
        const Value *value;
        const Message *message;
        const Complaint *complaint;
        const UseReport *use;
        const CheckResult *check;
        const Finding *finding;
        const Sheet *sheet;
    };
    bool is_droppable; // an event that a slow reader may miss at exit
    bool is_undrawn;   // a result or a map that a format that draws has no picture for
    // A saved map that lacks its tallies, or is unlike an earlier one of its name. It is good for
    // printing as it stands, and not for adding up.
    bool is_rough;
    bool opens_last_maps;
} Entry;

enum { DRAWS_STACKS = 1 << 0, DRAWS_CHARTS = 1 << 1 };

typedef struct {
    const char *name;
    const char *endings[3]; // of the files that imply it
    // A format that draws is given only such results. Any function below may be null.
    unsigned draws;
    // Otherwise `start` and `end` come only in a program with a query, or for a format that draws.
    bool frames_every_run;
    // It prints each entry as it stands and adds nothing up, so it can take a rough map.
    bool is_verbatim;
    void (*start)(Page *page, const RunStart *start);
    void (*end)(Page *page, const RunEnd *end);
    void (*result)(Page *page, const Result *result);
    void (*event)(Page *page, const Event *event);
    void (*map)(Page *page, const MapResult *map);
    void (*value)(Page *page, const Value *value);
    void (*message)(Page *page, const Message *message);
    void (*complaint)(Page *page, const Complaint *complaint);
    void (*use)(Page *page, const UseReport *report);
    void (*check)(Page *page, const CheckResult *check);
    void (*finding)(Page *page, const Finding *finding);
    void (*sheet)(Page *page, const Sheet *sheet);
    void (*losses)(Page *page, const Losses *so_far);
    // Of a format that shows the present state: adds all of it, and is alone in adding anything.
    // A file is replaced with it as results come, and any other output gets it once, at the end.
    void (*snapshot)(Page *page);
    // Stands between what blocks printed on the way and the maps that print at exit.
    const char *before_last_maps;
} OutputFormat;

extern const OutputFormat text_format, json_format, folded_format, svg_format, csv_format,
    prom_format, html_format;
// Ends with a null.
extern const OutputFormat *const output_formats[];

// False, having added nothing, when the format has no place for the entry.
bool format_add(const OutputFormat *format, Page *page, const Entry *entry);
// As standard error shows it.
void page_add_complaint(Page *page, const Complaint *complaint);

// Null when its ending implies none.
const OutputFormat *output_format_for_file(const char *path);

// The time, to `decimals` places of a second. A page keeps to one `format` and one zone.
void page_add_time(Page *page, uint64_t time, const char *format, bool is_local, int decimals);
