// The process's allocator and its limits.
#pragma once

void memory_set_up(void);
