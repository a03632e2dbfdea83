// Runs `useq why` for an incident. Its output is a saved run.
#pragma once

#include "results/model/verdicts.h"
#include "tools/watch/child.h"
#include "tools/watch/folder.h"

// Far above its length, since it runs when the machine is at its slowest.
#define WHY_TIMEOUT (3 * MINUTE)

// Whether the machine can spare the memory that it needs.
bool why_has_room(const UseReport *report);
bool why_start(ChildProcess *child, const Strings *target_words);
