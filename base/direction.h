// Which way a figure gets worse: what `worse WORD` declares, and `useq diff` judges by.
#pragma once

typedef enum {
    DIRECTION_UNSTATED,
    // Those that a program can write.
    DIRECTION_HIGHER,
    DIRECTION_LOWER,
    DIRECTION_SLOWER,  // work done: less of it a second. An average or a job's total has none
    DIRECTION_NEITHER, // shown, and never judged
    // Those that only follow from them.
    DIRECTION_LONGER, // the total cost of work: higher, unless there is only more work
    DIRECTION_UNKNOWN,
} Direction;

// As programs and saved runs spell it; null for DIRECTION_UNSTATED.
const char *direction_name(Direction direction);
// DIRECTION_UNSTATED for any other word.
Direction direction_find(const char *name);
