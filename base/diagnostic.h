// Errors and warnings, tied to the text that the user wrote and printed in the manner of rustc.
#pragma once

#include <stdio.h>

#include "base/table.h"
#include "base/text.h"

typedef struct {
    const char *name; // a path, or "<-e>" and the like
    const char *text;
    size_t length;
    bool is_library; // part of the standard library
} SourceFile;

// Bytes [start, end) of a file. With no file, the message is about no place in particular.
typedef struct {
    const SourceFile *file;
    uint32_t start, end;
} Span;

#define NO_SPAN ((Span){0})

typedef enum { SEVERITY_ERROR, SEVERITY_WARNING } Severity;

typedef struct {
    Span span; // NO_SPAN for a line of help
    const char *text;
} Remark;

typedef struct {
    Arena *arena;
    Severity severity;
    Span span;
    const char *message;
    VEC(Remark) remarks;
} Diagnostic;

// Set `arena`; the rest starts zeroed.
typedef struct {
    Arena *arena;
    bool hide_warnings;
    size_t error_count;
    VEC(Diagnostic *) pending;
    Table seen; // generated code repeats an error, which is reported once
} Diagnostics;

Diagnostic *report_as(Severity severity, Diagnostics *all, Span span, const char *format, ...)
    PRINTF_LIKE(4);
#define report_error(...) report_as(SEVERITY_ERROR, __VA_ARGS__)
#define report_warning(...) report_as(SEVERITY_WARNING, __VA_ARGS__)
// Adds "= help: ...".
#define diagnostic_help(diagnostic, ...) diagnostic_also(diagnostic, NO_SPAN, __VA_ARGS__)
// Shows a second place.
void diagnostic_also(Diagnostic *diagnostic, Span span, const char *format, ...) PRINTF_LIKE(3);
// Adds "did you mean" if there is a near word, and says whether there was.
bool diagnostic_suggest(Diagnostic *diagnostic, const Suggestion *suggestion);

// Prints what is pending, in the order of the text.
void diagnostics_flush(Diagnostics *all, FILE *stream);

// Both count from 1; a column is a character.
void span_position(Span span, unsigned *line, unsigned *column);
