// Everything that a command can print. Live and saved runs are both a sequence of these.
#pragma once

#include "results/model/result.h"
#include "results/model/verdicts.h"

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
    ENTRY_TABLE,
} EntryKind;

// One thing to print, which is one line of a saved run.
typedef struct {
    EntryKind kind;
    union {
        const RunStart *start;
        const RunEnd *end;
        const Result *result; // of a map too
        const Event *event;
        const Value *value;
        const Message *message;
        const Complaint *complaint;
        const UseReport *use;
        const CheckResult *check;
        const Finding *finding;
        const ResultTable *table;
    };
    bool is_droppable; // an event that a slow reader may miss at exit
    bool is_undrawn;   // a result or a map that a format that draws has no picture for
    // A saved map that lacks its tallies, or is unlike an earlier one of its name. It is good for
    // printing as it stands, and not for adding up.
    bool is_inexact;
    bool opens_last_maps;
} Entry;

// The entry lasts only as long as the call.
typedef void Listener(void *context, const Entry *entry);
