#include "runtime/stacks/unwind/preload.h"

#include <gelf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/table.h"
#include "host/elf/binary.h"
#include "host/elf/symbol_table.h"
#include "host/services/members.h"
#include "runtime/stacks/languages/runtime_file.h"
#include "runtime/stacks/symbols/vdso.h"

enum { MAX_FILES = 1024, MAX_DYNAMIC_ENTRIES = 4096 };

typedef struct {
    const char *path;
    off_t size;
} CodeFile;

typedef struct {
    Arena arena;
    Binaries *binaries;
    VEC(CodeFile) files;
    Table seen; // by device and inode
} LibrarySearch;

// False if there is no such file.
static bool add_file(LibrarySearch *search, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    const char *identity =
        arena_printf(&search->arena, "%ju %ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    if (!table_get(&search->seen, identity) && search->files.count < MAX_FILES)
        vec_push(&search->arena, &search->files, (CodeFile){path, status.st_size});
    table_set(&search->arena, &search->seen, identity, identity);
    return true;
}

static void add_located(LibrarySearch *search, const char *name, int pid) {
    Strings paths = binaries_locate(search->binaries, name, pid);
    vec_each (path, &paths)
        add_file(search, *path);
}

// `folders` is the RUNPATH of the file at `user`.
static bool add_from_runpath(LibrarySearch *search, const char *user, const char *folders,
                             const char *name) {
    char origin[PATH_MAX];
    if (!realpath(user, origin))
        return false;
    *strrchr(origin, '/') = '\0';
    for (char *rest = arena_strdup(&search->arena, folders); rest;) {
        const char *folder = strsep(&rest, ":");
        size_t skipped = starts_with(folder, "$ORIGIN")     ? strlen("$ORIGIN")
                         : starts_with(folder, "${ORIGIN}") ? strlen("${ORIGIN}")
                                                            : 0;
        if (*folder &&
            add_file(search, arena_printf(&search->arena, "%s%s/%s", skipped ? origin : "",
                                          folder + skipped, name)))
            return true;
    }
    return false;
}

static void add_needed(LibrarySearch *search, const char *path) {
    ElfFile file;
    if (!elf_file_open(&file, NULL, path))
        return;
    GElf_Shdr header;
    Elf_Scn *section = elf_section_of_type(file.elf, SHT_DYNAMIC, &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    Strings needed = {0};
    const char *folders = "";
    GElf_Dyn entry;
    for (int i = 0; data && i < MAX_DYNAMIC_ENTRIES && gelf_getdyn(data, i, &entry); i++) {
        const char *text = elf_strptr(file.elf, header.sh_link, entry.d_un.d_val);
        if (text && entry.d_tag == DT_NEEDED)
            vec_push(&search->arena, &needed, text);
        else if (text && (entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH))
            folders = text;
    }
    vec_each (name, &needed)
        if (!add_from_runpath(search, path, folders, *name))
            add_located(search, *name, 0);
    elf_file_close(&file);
}

static int smallest_first(const void *left, const void *right) {
    off_t a = ((const CodeFile *)left)->size, b = ((const CodeFile *)right)->size;
    return (a > b) - (a < b);
}

void preload_rules(RuleTable *table, const Plan *plan, const Target *target) {
    LibrarySearch search = {0};
    search.binaries = binaries_open(&search.arena);
    add_located(&search, "libc", 0);
    if (target->command_path)
        add_file(&search, target->command_path);
    vec_each (program, &plan->programs)
        vec_each (probe, &program->probes)
            if (probe->path)
                add_file(&search, probe->path);
    for (size_t i = 0; i < search.files.count; i++)
        add_needed(&search, search.files.items[i].path);
    if (target->kind == TARGET_PROCESS)
        add_located(&search, "*", target->pid);
    Pids examples = target->kind == TARGET_SET ? target_examples(&search.arena, target) : (Pids){0};
    vec_each (pid, &examples)
        add_located(&search, "*", *pid);

    ElfFile file;
    if (elf_file_adopt(&file, vdso_open_copy()))
        rule_table_preload(table, file, true);
    // Room may run out, and every stack passes through the small libraries.
    if (search.files.count)
        qsort(search.files.items, search.files.count, sizeof(CodeFile), smallest_first);
    vec_each (each, &search.files)
        if (elf_file_open(&file, NULL, each->path))
            rule_table_preload(table, file, false);
    binaries_close(search.binaries);
    arena_free(&search.arena);
}

void preload_runtime(Spaces *spaces, const Target *target) {
    if (!target->command_path || !runtime_file_is_likely(basename(target->command_path)))
        return;
    LibrarySearch search = {0};
    search.binaries = binaries_open(&search.arena);
    add_file(&search, target->command_path);
    add_needed(&search, target->command_path);
    vec_each (each, &search.files)
        spaces_expect(spaces, each->path);
    binaries_close(search.binaries);
    arena_free(&search.arena);
}
