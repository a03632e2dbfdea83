// One file of /sys/kernel/btf, and its types as CTypes. Private to btf.c and btf_ctype.c.
#pragma once

#include <bpf/btf.h>

#include "base/table.h"
#include "host/kernel/btf.h"

typedef struct {
    uint32_t id;
    uint32_t name_hash;
    uint32_t next; // 1 + the place of the next name in its chain, or 0
} BtfName;

typedef struct {
    VEC(BtfName) all; // in the order of their ids
    uint32_t *chains; // 1 + the place of each one's first name, by hash
} BtfNames;

typedef struct BtfFile {
    KernelTypes *owner;
    Arena *arena;
    const char *module;   // null for vmlinux
    struct BtfFile *base; // a module's ids continue those of vmlinux
    bool is_read;
    struct btf *btf; // null when it cannot be read
    uint32_t first_id;
    BtfNames types;       // anonymous enums too, for their enumerators
    BtfNames stubs;       // the functions that stand for tracepoints and iterators
    BtfNames functions;   // listed when first asked for
    BtfNames enumerators; // likewise; each with its enum's id
    Table converted;      // id to CType
} BtfFile;

// A complete type of this kind, from this file alone; or 0. BTF_KIND_ENUM covers both widths.
uint32_t btf_file_find(BtfFile *file, unsigned kind, const char *name);
// The file that has a type, named as kernel_type() takes it; or null.
BtfFile *btf_find_type(KernelTypes *types, const char *name, uint32_t *id);
// The file that has an enumerator, with the id of its enum; or null.
BtfFile *btf_find_enumerator(KernelTypes *types, const char *name, uint32_t *id, int64_t *value);
// Of a function, or of a typedef for a pointer to one.
const struct btf_type *btf_file_prototype(const BtfFile *file, uint32_t id);
// A tracepoint's prototype with its parameters' names, or else `unnamed`.
const struct btf_type *btf_named_prototype(const KernelHook *hook, const struct btf_type *unnamed);
// The name and value of an enum's enumerator.
Label btf_file_label(const BtfFile *file, const struct btf_type *type, unsigned index);

static inline const char *btf_file_name(const BtfFile *file, uint32_t offset) {
    const char *name = btf__name_by_offset(file->btf, offset);
    return name ? name : "";
}
