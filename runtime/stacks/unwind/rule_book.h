// The rules that have been worked out so far, in the maps that probes read them from.
#pragma once

#include "runtime/load/maps.h"
#include "runtime/stacks/symbols/mapped_file.h"
#include "runtime/stacks/unwind/rule.h"

typedef struct RuleBook RuleBook;

RuleBook *rule_book_open(const Map *rules, const Map *chunks);
void rule_book_close(RuleBook *book);
// Closes its files, and keeps few open from now on. The rules that have been loaded stay.
void rule_book_economize(RuleBook *book);

const UnwindRule *rule_book_rules(const RuleBook *book);
// The rules of a chunk, which probes have too from now on. The range lasts until the next call, and
// is empty if the file cannot be read as ELF.
RuleRange rule_book_load(RuleBook *book, MappedFile *file, uint64_t chunk);
// The name under which the file's chunks are published. False if it cannot be read as ELF.
bool rule_book_name_file(RuleBook *book, MappedFile *file, CodeChunk *name);
// For the name by which a probe knows a chunk, which need not be the one that stat() suggests. With
// an empty range, probes will follow frame pointers there.
void rule_book_publish(RuleBook *book, const CodeChunk *name, RuleRange range);
// Publishes the rules for all of a file's code, within half of the room. Takes over the file.
void rule_book_preload(RuleBook *book, ElfFile file, bool is_vdso);
