// Some of the library's blocks stand outside any source, and only keep the maps and `self.`
// variables that their file names. Few programs read those, and expanding the blocks only to prune
// them would be a fifth of the others' start.
#include <string.h>

#include "compiler/program.h"

static bool names_used_store(const Compiler *c, const SourceFile *file) {
    table_each (entry, &c->library->stores) {
        const Store *store = entry->value;
        // Another task's is written `self[task].name`.
        const char *name = store->kind == STORE_SELF ? strchr(store->name, '.') : store->name;
        if (store->is_named && strstr(file->text, name))
            return true;
    }
    return false;
}

void deferred_pass(Compiler *c) {
    const SourceFile *unwanted = NULL;
    for (size_t next = 0; next < c->blocks.count;) {
        Block *block = c->blocks.items[next++];
        const SourceFile *file = block->deferred ? block->deferred->body->span.file : NULL;
        if (!file || file == unwanted)
            continue;
        if (!names_used_store(c, file)) {
            unwanted = file;
            continue;
        }
        resolve_deferred(c, block);
        expand_probe_block(c, block);
        resolve_names_in(c, block, &block->body, false);
        // It may have named what an earlier file keeps.
        unwanted = NULL;
        next = 0;
    }
}
