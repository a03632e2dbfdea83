// A file that is replaced whole, so that a reader sees the old contents or the new and never a
// part.
#pragma once

#include "base/text.h"

// False for a pipe, a terminal or a device, which can only be written to.
bool file_is_replaceable(int fd);
// Returns 0 or an errno. With no `contents` it only tries the folder, and leaves the file as it is.
int file_replace(const char *path, const Text *contents);
