// The rules that have been worked out so far, in the maps that probes read them from.
#pragma once

#include "runtime/load/maps.h"
#include "runtime/stacks/symbols/mapped_file.h"
#include "runtime/stacks/unwind/rule.h"

typedef struct RuleTable RuleTable;

RuleTable *rule_table_open(const Map *rules, const Map *chunks);
void rule_table_close(RuleTable *table);
// Closes its files, and keeps few open from now on. The rules that have been loaded stay.
void rule_table_economize(RuleTable *table);

const UnwindRule *rule_table_rules(const RuleTable *table);
// The rules of a chunk, which probes have too from now on. The range lasts until the next call, and
// is empty if the file cannot be read as ELF.
RuleRange rule_table_load(RuleTable *table, MappedFile *file, uint64_t chunk);
// The name under which the file's chunks are published. False if it cannot be read as ELF.
bool rule_table_name_file(RuleTable *table, MappedFile *file, CodeChunk *name);
// For the name by which a probe knows a chunk, which need not be the one that stat() suggests. With
// an empty range, probes will follow frame pointers there.
void rule_table_publish(RuleTable *table, const CodeChunk *name, RuleRange range);
// Publishes the rules for all of a file's code, within half of the room. Takes over the file.
void rule_table_preload(RuleTable *table, ElfFile file, bool is_vdso);
