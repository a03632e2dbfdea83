// Running only on CPU time that nothing else wants.
#pragma once

// For a new child process, which this gives a session of its own. It does nothing without
// CAP_SYS_NICE, since there would be no way back.
void priority_yield(void);
// For every thread of a process.
void priority_restore(int pid);
