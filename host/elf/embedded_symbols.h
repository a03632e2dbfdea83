// The symbols that Fedora, RHEL and their relatives keep in a stripped file for backtraces: a small
// ELF file, compressed with xz, in the section .gnu_debugdata.
#pragma once

#include "host/elf/elf_file.h"

bool embedded_symbols_open(const ElfFile *file, ElfFile *embedded);
