// Gives a name to what a walk ended in.
#pragma once

#include "results/model/causes.h"
#include "tools/why/delays/walk.h"

typedef struct {
    Cause cause;               // NO_CAUSE for a wait that is meant to be long
    int pid;                   // the culprit
    const TracedSpan *subject; // the lock, pipe or connection that the cause is about. May be null
    const TracedSpan *request; // what that was for, where it is known
    const StepRow *goroutines; // where they wait, if the request was parked
} Root;

// `victim` is the exchange or the period that the walk began with.
Root root_of(const WaitWalk *walk, const TracedSpan *victim, const WalkedPiece *piece);
// The request was in a Go program, and no thread was working on it.
bool is_parked(const WalkedPiece *piece);
// "mutex", "pool", "timer" or "channel".
const char *goroutines_wait_on(const Root *root);
