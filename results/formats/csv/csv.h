// The parts of the CSV format. Every line has the same columns and holds one figure, so that any
// mix of queries, windows and verdicts is one table that can be written as it comes.
#pragma once

#include "results/formats/output.h"

// What the lines of one row share.
typedef struct {
    Page *page;
    const char *type, *query;
    uint64_t time, duration; // 0 for none
    uint64_t number;         // from 1; 0 for none
    Strings key_names;       // may be fewer than the keys
    ValueList keys;
    const char *prefix; // set by csv_open_row()
} CsvRow;

// What differs between them. Any may be left out.
typedef struct {
    const char *measure, *figure;
    Value from, to, value;
    Unit unit;
} CsvLine;

void csv_add_header(Page *page, const RunStart *start);
// Comes before a row's lines, and again whenever the row changes.
void csv_open_row(CsvRow *row);
void csv_add_line(const CsvRow *row, CsvLine line);
// Adds nothing if `words` is null.
void csv_add_words(const CsvRow *row, const char *measure, const char *figure, const char *words);
// Adds nothing for 0.
void csv_add_omitted(CsvRow window, uint64_t count);

typedef struct {
    const char *name;
    Value value;
    Unit unit;
    bool is_key;
} CsvField;

// Opens a row that has fields in place of keys and measures, and adds its lines.
void csv_add_fields(CsvRow *row, const CsvField *fields, size_t count);

void csv_add_use(Page *page, const UseReport *report);
void csv_add_check(Page *page, const CheckResult *check);
void csv_add_finding(Page *page, const Finding *finding);
void csv_add_table(Page *page, const ResultTable *table);
