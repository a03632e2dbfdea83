// Output formats. Each turns results into text, and none reads the kernel or writes a file.
// To add one, define an OutputFormat in a file of this folder, as folded.c does, and name it below
// and in `output_formats`.
#pragma once

#include <time.h>

#include "base/terminal.h"
#include "results/model/entry.h"

typedef VEC(struct Drawing *) Drawings;

// Where a format writes, and what it remembers from one call to the next.
typedef struct {
    Text *text;
    Arena *scratch; // emptied between calls
    Arena *lasting;
    Drawings drawings; // of a format that draws
    void *memory;      // of any other that needs one
    const char *path;  // of the file, or null
    Terminal terminal;
    bool is_saved;           // it is the file of --save
    bool is_verbose;         // -v
    bool is_of_blocks;       // the run has no query
    bool joins_runs;         // it shows several saved runs as one
    bool is_used;            // a query has printed something
    const Trace *open_trace; // whose header the next event would stand under
    time_t formatted_second; // breaking a time down costs more than the rest of an event
    char formatted_time[32];
} Page;

enum { DRAWS_STACKS = 1 << 0, DRAWS_CHARTS = 1 << 1 };

// What a run must have for a format to show anything of it.
typedef enum { NEEDS_NOTHING, NEEDS_LATENCIES, NEEDS_VERDICTS } FormatNeed;

// What becomes of a result of `explain`. Merging needs its rows.
typedef enum { EXPLANATIONS_AS_TABLE, EXPLANATIONS_DRAWN, EXPLANATIONS_AS_ROWS } ExplanationForm;

typedef struct {
    const char *name;
    const char *endings[3]; // of the files that imply it
    // A format that draws is given only such results. Any function below may be null.
    unsigned draws;
    FormatNeed needs;
    ExplanationForm explanations;
    bool is_binary;
    bool shows_lines; // so stacks that differ only in their lines are best kept apart
    // Otherwise `start` and `end` come only in a program with a query, or for a format that draws.
    bool frames_every_run;
    // It prints each entry as it stands and adds nothing up, so it can take an inexact map, and
    // packed rows.
    bool is_verbatim;
    // Of several saved runs, each gets its own `start` and `end`. Otherwise they are shown as one.
    bool keeps_runs_apart;
    void (*start)(Page *page, const RunStart *start);
    void (*end)(Page *page, const RunEnd *end);
    void (*result)(Page *page, const Result *result);
    void (*event)(Page *page, const Event *event);
    void (*map)(Page *page, const Result *map);
    void (*value)(Page *page, const Value *value);
    void (*message)(Page *page, const Message *message);
    void (*complaint)(Page *page, const Complaint *complaint);
    void (*use)(Page *page, const UseReport *report);
    void (*check)(Page *page, const CheckResult *check);
    void (*finding)(Page *page, const Finding *finding);
    void (*table)(Page *page, const ResultTable *table);
    void (*losses)(Page *page, const Losses *so_far);
    // Of a format that shows the present state: adds all of it, and is alone in adding anything.
    // A file is replaced with it as results come, and any other output gets it once, at the end.
    void (*snapshot)(Page *page);
    // Stands between what blocks printed on the way and the maps that print at exit.
    const char *before_last_maps;
} OutputFormat;

extern const OutputFormat text_format, json_format, folded_format, svg_format, csv_format,
    prom_format, html_format, pprof_format, trace_format, junit_format;
#define OUTPUT_FORMAT_NAMES "text, json, csv, folded, svg, html, prom, pprof, trace or junit"
// Ends with a null.
extern const OutputFormat *const output_formats[];

// False, having added nothing, when the format has no place for the entry.
bool format_add(const OutputFormat *format, Page *page, const Entry *entry);
// As standard error shows it.
void page_add_complaint(Page *page, const Complaint *complaint);

// Null when its ending implies none.
const OutputFormat *output_format_for_file(const char *path);

void report_unmet_need(Diagnostics *diagnostics, const OutputFormat *format);

// The time, to `decimals` places of a second. A page keeps to one `format` and one zone.
void page_add_time(Page *page, Text *text, uint64_t time, const char *format, bool is_local,
                   int decimals);
// A local time, for text that no page holds.
const char *time_text(Arena *arena, uint64_t time, const char *format, int decimals);

#define DATE_FORMAT "%Y-%m-%d %H:%M:%S %Z"
