// What the parts of the checklist share.
#pragma once

#include "results/model/table.h"
#include "tools/sixty/sample.h"

// The most pressing first: causes come before what they cause.
typedef enum {
    CONCERN_OOM,
    CONCERN_HUNG_DISK,
    CONCERN_MEMORY,
    CONCERN_CPU,
    CONCERN_STEAL,
    CONCERN_DISK,
    CONCERN_LISTEN,
    CONCERN_LINK,
    CONCERN_DROPS,
    CONCERN_RETRANSMITS,
    CONCERN_UNINTERRUPTIBLE,
    CONCERN_CHURN,
    CONCERN_SOFTIRQ,
    CONCERN_HOT_CPU,
    CONCERN_SYSTEM_TIME,
    CONCERN_LOG,
    CONCERN_COUNT,
} Concern;

typedef struct {
    Arena *arena;
    const Sample *sample;
    bool shows_all;
    ResultTable *table;              // being filled in
    size_t part;                     // its number, from 1
    size_t raised_in[CONCERN_COUNT]; // the first part that raised each, or 0
    Strings unread;                  // the titles of the parts that had nothing to read
} Checklist;

typedef void Part(Checklist *list);

Part part_uptime, part_dmesg, part_vmstat, part_mpstat, part_pidstat, part_iostat, part_free,
    part_interfaces, part_tcp, part_top;

#define set_columns(list, ...) table_define((list)->arena, (list)->table, __VA_ARGS__)
#define add_row(list, ...) table_add_row((list)->arena, (list)->table, (Value[]){__VA_ARGS__})
#define remark(list, ...) table_remark((list)->arena, (list)->table, __VA_ARGS__)
// A remark that also reaches the summary.
#define raise_concern(list, concern, ...) (note_concern(list, concern), remark(list, __VA_ARGS__))

void note_concern(Checklist *list, Concern concern);
void report_unread(Checklist *list, const char *why);
// How many of `count` rows to show.
size_t rows_to_show(const Checklist *list, size_t count, size_t most);
// Over the sample.
double per_second(const Checklist *list, double increase);
Value rate_value(const Checklist *list, double increase);
// To a tenth of a point, which is finer than the kernel's ticks can tell.
Value share_value(double share);
const char *percent_text(const Checklist *list, double share);
const char *number_text(const Checklist *list, double number);
// As "45s", "3m 20s" or "12d 4h".
const char *span_text(const Checklist *list, double seconds);
// For qsort: the larger first, and an unknown figure last.
int descending(double left, double right);
// A sentence to follow a remark on the worst of `count`, or none.
const char *and_others(const Checklist *list, size_t count);
