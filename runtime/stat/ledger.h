// The scheduler's account of every thread of a process and its descendants. It goes when a thread
// does, so it is collected from /proc again and again, and a thread's last moments can be missed.
#pragma once

#include "runtime/counters/files.h"
#include "runtime/counters/task.h"
#include "runtime/stat/figures.h"

typedef struct {
    int pid, tid;
    TaskStat stat;
    TaskSchedule schedule;
    double off_cpu, queued; // since the ledger was opened
    double still_queued;    // the wait that it is in, which the kernel has yet to count
} ThreadAccount;

typedef struct {
    int root;
    CounterFiles files;
    Arena arena; // of the last look
    VEC(ThreadAccount) threads;
    uint64_t looked_at;
    double totals[STAT_COUNT], lifetime;
    bool has_seen_any, has_lost_any;
} Ledger;

// Takes a first look, from which the totals count. useq itself is never part of a family.
Ledger ledger_open(int root);
// The threads of the last look.
TaskIds ledger_threads(Arena *arena, const Ledger *ledger);
void ledger_look(Ledger *ledger);
// Supplies the figures that are still unknown, where it can.
void ledger_fill(const Ledger *ledger, StatFigures *figures);
void ledger_close(Ledger *ledger);
