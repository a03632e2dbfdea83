// The path of a walk as the links of a chain: who waited, and on what.
#pragma once

#include "tools/why/delays/roots.h"

enum { MAX_LINKS = 12 };

// A link before its names are made, since most are only counted.
typedef struct {
    int pid;
    const char *on, *name;
    const TracedSpan *object; // where there is no `name`
} DraftLink;

typedef struct {
    DraftLink items[MAX_LINKS + 1];
    size_t count;
} DraftLinks;

DraftLinks links_of(const SpanIndex *index, const WalkedPiece *piece, const Root *root);
// What each thread of a deadlock waits for.
Strings cycle_of(const WaitWalk *walk, const WalkedPiece *piece);
// "127.0.0.1:80", a path, or a lock's name or address. Null if a wait has none.
const char *object_of(const RuleContext *context, const TracedSpan *span);
