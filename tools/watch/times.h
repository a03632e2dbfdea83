// The TIME of --at and --against, and times as people read them.
#pragma once

#include "tools/watch/history.h"

typedef struct {
    uint64_t time;
    unsigned pass; // of `03:12#2`, counting from 1; 0 if it is not given
} AskedTime;

// In the local time zone, unless it names another. False after an error.
bool time_parse(const char *flag, const char *text, uint64_t now, AskedTime *asked,
                Diagnostics *diagnostics);
// "2026-03-01 03:12:00", which time_parse() accepts.
const char *local_time_text(Arena *arena, uint64_t time);
// RFC 3339, with the local offset.
const char *exact_time_text(Arena *arena, uint64_t time);
// "45s", "2m 5s", "3d 4h".
const char *length_text(Arena *arena, uint64_t duration);
// The same local time, so many days later.
uint64_t days_after(uint64_t time, int days);
