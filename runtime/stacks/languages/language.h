// What each language provides. Besides this record it has a header, NAME_walk.h, that finds its
// frames during a walk, and a layout in layout.h that tells that header where things are.
#pragma once

#include "base/frame.h"
#include "base/table.h"
#include "host/elf/symbol_table.h"
#include "runtime/stacks/languages/memory.h"

// The program or library that holds a language's runtime.
typedef struct {
    Arena *arena;        // for what should last as long as the file is known
    Table symbols;       // name to ElfSymbol
    Memory memory;       // of the file, by the addresses of its symbols
    const char *problem; // why it is not supported, such as "Python 3.8 is too old"
} RuntimeFile;

typedef enum { ATTACHED, NOT_STARTED, UNSUPPORTED } Attachment;

typedef struct {
    Arena *arena;        // lasts until the frames have been copied
    Memory *memory;      // of the process
    const void *runtime; // from describe()
    const SpaceLayout *layout;
    // For what the language would keep for this process, in `lasting`.
    Table *cache;
    Arena *lasting;
    // Where the process started, and where its script is. Either may be null.
    const char *const *folders;
    // Whether a file is there, as the process sees its files.
    bool (*has_file)(void *context, const char *path);
    void *context;
} Naming;

typedef struct {
    const char *name; // as messages call it
    // Files with these names are looked at as soon as any process maps them. Others wait until a
    // stack passes through them.
    const char *file_names[3];
    const char *symbol; // that only this runtime defines

    // Works out what holds for every process that maps the file. Null after setting `problem`.
    void *(*describe)(RuntimeFile *file);
    // Fills in the layout of one of them, whose `hidden` is the file's code. `bias` is what must be
    // added to a symbol's address. One that has not started is asked again later.
    Attachment (*attach)(void *runtime, Memory *memory, uint64_t bias, SpaceLayout *layout);
    // Appends the frames that a note stands for, innermost first; or none, if it makes no sense.
    void (*name_frames)(Naming *naming, const FrameNote *note, Frames *frames);
    // Whether a function in `hidden` only passes calls on. May be null if nothing is hidden.
    bool (*is_dispatch)(const char *function);
    const char *script_ending; // if it wants Naming.folders
    // Whether a function counts as in `hidden`, wherever it is. May be null.
    bool (*is_own)(const char *function);
} Language;

extern const Language python_language, hotspot_language, v8_language;

// Its address as linked, or 0.
static inline uint64_t runtime_symbol(const RuntimeFile *file, const char *name) {
    const ElfSymbol *symbol = table_get(&file->symbols, name);
    return symbol ? symbol->address : 0;
}
