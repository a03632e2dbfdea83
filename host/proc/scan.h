// What the parsers of /proc and /sys share. Each takes any text, or null for a file that could not
// be read, and gives NAN for a figure that is not there, so that unknown never passes for zero.
#pragma once

#include <math.h>

#include "base/text.h"

// These take the next word of the line and move `at` past it. None leaves the line.
double scan_number(const char **at);
double scan_count(const char **at); // never negative
double scan_hex(const char **at);
const char *scan_word(Arena *arena, const char **at);

// Null after the last.
const char *next_line(const char *line);
// What follows `label` on the line that it starts, past any colon. Null when there is none.
const char *after_label(const char *text, const char *label);
// From a file of "name 12" or "Name: 12" lines.
double labelled_number(const char *text, const char *label);
// The nth word of the first line, from 0.
double nth_number(const char *text, size_t n);
// Among words that are joined by commas, and end at a colon or with the text.
bool is_listed(const char *list, const char *word);

// How far a counter has come. One that went back was reset, and has counted from zero since.
double counter_increase(double before, double after);
// For one that the kernel keeps or prints in 32 bits, and that may therefore also have wrapped.
double counter_increase_32(double before, double after);
// For a CPU's times, which step back a little when the kernel corrects an estimate.
double estimate_increase(double before, double after);

static inline double or_zero(double figure) {
    return isnan(figure) ? 0 : figure;
}

// Counters that are read a moment apart can make a share of more than all. NAN stays NAN.
static inline double at_most_all(double share) {
    return share > 1 ? 1 : share;
}
