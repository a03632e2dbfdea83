// The library that the kernel maps into every process, and that is on no disk.
#pragma once

// A file that holds useq's own vDSO, which is that of every 64-bit process; or -1.
int vdso_open_copy(void);
