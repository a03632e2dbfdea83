#include "host/elf/loaded_files.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "host/elf/code_ranges.h"
#include "host/proc/processes.h"

enum { MAX_LIBRARIES = 1024, LONGEST_FIRST_LINE = 256, LARGEST_PRELOAD_LIST = 1 << 16 };

static Binary *open_quietly(Binaries *binaries, const char *path) {
    return path ? binary_open(binaries, path, &(const char *){NULL}) : NULL;
}

static Binary *open_named(Binaries *binaries, const char *name) {
    Strings paths = binaries_locate(binaries, name, 0);
    return paths.count ? open_quietly(binaries, *paths.items) : NULL;
}

static void add_library(Arena *arena, LoadedFiles *files, Binary *library) {
    if (library && library != files->program && files->libraries.count < MAX_LIBRARIES &&
        !vec_has(&files->libraries, library))
        vec_push(arena, &files->libraries, library);
}

LoadedFiles loaded_files_of_process(Binaries *binaries, int pid) {
    Arena *arena = binaries->arena;
    LoadedFiles files = {.program = open_quietly(binaries, arena_printf(arena, "/proc/%d/exe",
                                                                        procfs_live_thread(pid)))};
    Strings paths = binaries_locate(binaries, "*", pid);
    vec_each (path, &paths)
        add_library(arena, &files, open_quietly(binaries, *path));
    return files;
}

// That of `#!/bin/sh`, or of `#!/usr/bin/env python3`.
static Binary *open_script_interpreter(Binaries *binaries, const char *path) {
    char line[LONGEST_FIRST_LINE] = {0}, *rest = NULL;
    int fd = open_regular_file(NULL, path);
    if (fd < 0)
        return NULL;
    bool is_script = read(fd, line, sizeof line - 1) > 2 && starts_with(line, "#!");
    close(fd);
    line[strcspn(line, "\n")] = '\0';
    const char *word = is_script ? strtok_r(line + 2, " \t", &rest) : NULL;
    if (word && ends_with(word, "/env"))
        while ((word = strtok_r(NULL, " \t", &rest)) && (*word == '-' || strchr(word, '=')))
            continue;
    return word ? open_named(binaries, word) : NULL;
}

static Binary *open_dynamic_linker(Binaries *binaries, const Binary *program) {
    char path[PATH_MAX] = {0};
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(program->file.elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP && segment.p_filesz < sizeof path &&
            pread(program->file.fd, path, segment.p_filesz, (off_t)segment.p_offset) > 0)
            return open_quietly(binaries, path);
    return NULL;
}

static bool is_c_library(Binary *binary) {
    return binary_export(binary, "__libc_start_main", &(BinarySymbol){0});
}

LoadedFiles loaded_files_of_command(Binaries *binaries, const char *path, const char *preloads) {
    Arena *arena = binaries->arena;
    LoadedFiles files = {.program = open_quietly(binaries, path)};
    if (!files.program)
        files.program = open_script_interpreter(binaries, path);
    Binary *linker = files.program ? open_dynamic_linker(binaries, files.program) : NULL;
    if (!linker)
        return files;
    add_library(arena, &files, linker);
    char *rest = arena_printf(arena, "%s %s", preloads ? preloads : "",
                              file_contents(arena, "/etc/ld.so.preload", LARGEST_PRELOAD_LIST));
    for (const char *name; (name = strsep(&rest, ": \t\n"));)
        if (*name)
            add_library(arena, &files, open_named(binaries, name));
    // musl's dynamic linker is its C library, and a search by name would find another.
    bool has_c_library = is_c_library(linker);
    for (size_t i = 0; i <= files.libraries.count; i++) {
        Binary *user = i ? files.libraries.items[i - 1] : files.program;
        const Libraries *needed = code_libraries(binary_code(user), binaries, 0);
        vec_each (library, needed)
            if (!has_c_library || !is_c_library(*library))
                add_library(arena, &files, *library);
    }
    return files;
}

bool binary_export(Binary *binary, const char *name, BinarySymbol *found) {
    DynamicLink link;
    if (!code_export(binary_code(binary), name, &link))
        return false;
    *found = (BinarySymbol){name, link.address, .is_indirect = link.is_indirect, .is_global = true};
    return binary_file_offset(binary, link.address, &found->file_offset);
}

uint64_t binary_import_stub(Binary *binary, const char *name) {
    const ImportStub *stub =
        vec_find(each, code_import_stubs(binary_code(binary)), equal(each->import, name));
    return stub ? stub->address : 0;
}

bool binary_can_unwind(Binary *binary, uint64_t address) {
    const FunctionRange *range = code_range_at(binary_code(binary), address);
    return range && range->has_rules;
}

void binary_trust_code(Binary *binary) {
    binary_code(binary)->has_no_data = true;
}
