// Says what the kernel refused, in the user's terms and with the way round it.
#pragma once

#include "base/plan.h"

typedef struct {
    AttachKind kind;
    const PlanProbe *probe;
    int error;
    const char *detail; // the kernel's own words; may be null
} LoadError;

void report_map_error(Diagnostics *diagnostics, const PlanMap *map, int error);
// `others` more probes of the same program were refused too.
void report_attach_error(Diagnostics *diagnostics, Severity severity, const LoadError *refusal,
                         size_t others);
Diagnostic *report_too_large(Diagnostics *diagnostics, Span span, const char *why);
// Whether this errno, from setting a uprobe, is about the instruction under it.
bool is_refusal_of_instruction(int error);
// For what no program of the user's should be able to cause.
Diagnostic *report_own_bug(Diagnostics *diagnostics, Span span, const char *what, const char *why);
