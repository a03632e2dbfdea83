// What names code. An ELF file is read for its PLT, its libraries and a language's runtime. Any
// other input is a JIT's map, the loader's cache, the kernel's symbols and a mangled name.
#include <string.h>
#include <unistd.h>

#include "host/elf/demangle.h"
#include "host/elf/loaded_files.h"
#include "host/kernel/kallsyms.h"
#include "runtime/stacks/languages/runtime_file.h"
#include "runtime/stacks/symbols/elf_symbols.h"
#include "runtime/stacks/symbols/perf_map.h"
#include "runtime/stacks/symbols/plt.h"
#include "tests/fuzz/fuzz.h"

enum { ADDRESS = 0x1010 };

// The linker sends the readers' calls to these, so that they get the input.
int open_jit_map(MappedFile *, const char *) __asm__("__wrap_mapped_folder_open_file");
int open_cache(const char *, const char *) __asm__("__wrap_open_regular_file");
int open_really(const char *, const char *) __asm__("__real_open_regular_file");
Strings locate_really(Binaries *, const char *, int) __asm__("__real_binaries_locate");

static Bytes input; // NOLINT(*-non-const-global-variables): the wrappers are passed no context

int open_jit_map(MappedFile *folder, const char *name) {
    (void)folder, (void)name;
    return file_holding(input.bytes, input.length);
}

int open_cache(const char *root, const char *path) {
    return input.bytes && equal(path, "/etc/ld.so.cache") ? file_holding(input.bytes, input.length)
                                                          : open_really(root, path);
}

static void read_elf(Arena *arena, Binaries *binaries, const char *path) {
    KnownRuntime *runtime = runtime_file_read_early(arena, path);
    EXPECT(!runtime || runtime->state || runtime->problem);
    LoadedFiles loaded = loaded_files_of_command(binaries, path, NULL);
    if (loaded.program) {
        BinarySymbol symbol;
        binary_export(loaded.program, "malloc", &symbol);
        binary_can_unwind(loaded.program, binary_import_stub(loaded.program, "free"));
    }
    ElfFile file;
    if (!elf_file_open(&file, NULL, path))
        return;
    NameIndex names = {0};
    if (elf_has_modest_tables(file.elf))
        plt_add_stubs(arena, file.elf, &names);
    for (size_t i = 0; i < names.count; i++)
        EXPECT(ends_with(names.items[i].name, PLT_SUFFIX));
    name_index_free(&names);
    elf_file_close(&file);
}

static void read_list(Arena *arena, Binaries *binaries, const char *path) {
    PerfMap *map = perf_map_open();
    Image image = {.in_use.until = STILL_IN_USE, .jit = {(MappedFile *)map, .owner = geteuid()}};
    const NamedRange *range = perf_map_find(map, &image, ADDRESS);
    EXPECT(!range || (range->start <= ADDRESS && ADDRESS < range->end));
    perf_map_close(map);

    locate_really(binaries, "libfuzzed", 0);

    Kallsyms *symbols = kallsyms_open_file(arena, path);
    KernelSymbol symbol;
    EXPECT(!kallsyms_lookup(symbols, ADDRESS, &symbol) || symbol.offset <= ADDRESS);
    kallsyms_functions(symbols, "*", "*");
    kallsyms_namesakes(symbols, NULL, "f");

    const char *name = demangle(arena, input.bytes, input.length % 2);
    EXPECT(name == input.bytes || strlen(name) <= MAX_DEMANGLED_NAME);
}

void fuzz_symbols(const char *bytes, size_t size) {
    Arena arena = {0};
    Binaries *binaries = binaries_open(&arena);
    const char *folder = empty_folder(), *path = arena_printf(&arena, "%s/node", folder);
    input = (Bytes){bytes, size};
    write_in_folder(folder, "node", input);
    (starts_with(bytes, "\177ELF") ? read_elf : read_list)(&arena, binaries, path);
    input = (Bytes){0};
    binaries_close(binaries);
    arena_free(&arena);
}
