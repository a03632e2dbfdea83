// From an instance's window to its row.
#pragma once

#include "runtime/use/resource.h"

Judgement judge_instance(Arena *arena, const Watch *watch, Resource resource,
                         const Instance *instance);
// Whether the first makes the better lead.
bool judgement_outranks(const Judgement *first, const Judgement *second);
