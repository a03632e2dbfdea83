// JSON: always valid UTF-8, and with integers in full.
#pragma once

#include "results/formats/output.h"

// Blocks follow bpftrace, where a stack is one string. In a query it is an array of names.
typedef enum { JSON_FOR_BLOCK, JSON_FOR_QUERY } JsonDialect;

// By MessageKind, and ended by a null.
extern const char *const message_types[];

// Bytes that are not UTF-8 become the text \xNN.
void json_add_bytes(Text *text, Bytes bytes);
void json_add_string(Text *text, const char *string);
// `"name":`, after a comma unless it opens its object.
void json_add_name(Text *text, const char *name);
// For anything but a histogram or stats.
void json_add_value(Text *text, const Value *value, JsonDialect dialect);

// As the JSON format does, but that a block's line also gets all that its text shows.
void json_add_saved(Page *page, const Entry *entry);

void json_add_start(Page *page, const RunStart *start);
void json_add_end(Page *page, const RunEnd *end);
void json_add_result(Page *page, const Result *result);
void json_add_event(Page *page, const Event *event);
void json_add_use(Page *page, const UseReport *report);
void json_add_table(Page *page, const ResultTable *table);
void json_add_finding(Page *page, const Finding *finding);
void json_add_check(Page *page, const CheckResult *check);
