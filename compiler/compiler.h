// Text in, BPF object and plan out.
#pragma once

#include "base/plan.h"

typedef enum { EMIT_NOTHING, EMIT_CORE, EMIT_LLVM, EMIT_ASSEMBLY, EMIT_OBJECT } EmitKind;

typedef struct {
    Target target;
    Strings positional;      // $1, $2 ...
    Strings named;           // for params and getopt(): "--name=value", "--flag"
    Strings include_folders; // -I
    Strings include_files;   // --include
    bool allow_unsafe;
    bool warn_on_failed_reads; // -k
    bool places_events;        // see PlanQuery.has_places
    bool is_brief;             // a quick start matters more than the cost of each event
    EmitKind emit;
    uint64_t default_every; // the window of a query that has no `every`; 0 for the whole run
    // For a program that runs for weeks and takes only tens of stacks a second: the buffer and the
    // table of stacks, and the large maps of the library, are smaller.
    bool saves_memory;
} CompileOptions;

// Whether `named` holds "--help".
bool asks_for_help(const CompileOptions *options);

// Null after reporting errors. Everything lives in the diagnostics' arena. With `options->emit`,
// what was asked for is appended to `emitted`. If `named` holds "--help", the script's usage is
// appended there instead, and the plan has no programs.
const Plan *compile(const SourceFile *file, const CompileOptions *options, Diagnostics *diagnostics,
                    Text *emitted);

typedef struct {
    const char *name;
    bool is_flag; // it needs no value
} Param;

typedef VEC(Param) Params;

// What a script and its imports declare. False if they cannot be read, which compile() will report.
bool compile_params(const SourceFile *file, const CompileOptions *options, Arena *arena,
                    Params *params);
// Whether "--some-name" or "--some_name=value" is for the param or option of this name.
bool option_is_named(const char *option, const char *name);

// Which way a column of a saved query gets worse, by what the library and the text of `program`
// declare. With no `column`, the query is a check's.
Direction compile_direction(const char *program, const char *query, const char *column);

typedef struct {
    const char *name, *type;
    const char *doc; // may be null
    bool is_common;  // every source has it
    Direction worse;
} CatalogField;

// A source, a probe or a type.
typedef struct {
    const char *name;
    bool is_source, is_type;
    const char *doc; // may be null
    VEC(CatalogField) fields;
    Direction count_worse;
} CatalogEntry;

typedef VEC(CatalogEntry) Catalog;

// What `pattern` matches: sources first, then probes. A pattern such as "struct request" gives
// types. Probes have their fields only if `with_fields`.
Catalog compile_catalog(const char *pattern, bool with_fields, const CompileOptions *options,
                        Diagnostics *diagnostics);
// The probes and sources that a script's blocks and queries match.
Catalog compile_catalog_of(const SourceFile *file, bool with_fields, const CompileOptions *options,
                           Diagnostics *diagnostics);
Strings compile_measure_names(Arena *arena);
