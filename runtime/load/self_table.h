// Without task storage, `self.` variables are in a hash map, by the address of the task.
#pragma once

#include "runtime/load/maps.h"

// Has each task's entry deleted as the task is freed. Returns a link, or a negative errno.
int self_table_attach(const Map *selves);
