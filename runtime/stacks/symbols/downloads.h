// Debug files from debuginfod servers. While probes are live, a child process fetches each, so that
// a slow server cannot keep useq from reading events.
#pragma once

#include "host/elf/elf_file.h"

typedef struct Downloads Downloads;

Downloads *downloads_open(void);
// Gives up those that are still going.
void downloads_close(Downloads *downloads);

// Says whether a fetch may wait for as long as it takes, as it may at first. True if a file that
// was pending is now worth asking for again.
bool downloads_update(Downloads *downloads, bool may_wait);

typedef enum { DOWNLOAD_FOUND, DOWNLOAD_ABSENT, DOWNLOAD_PENDING } DownloadStatus;

DownloadStatus downloads_fetch(Downloads *downloads, const uint8_t *build_id, size_t length,
                               ElfFile *debug);
