#include "runtime/load/object.h"

#include <bpf/bpf.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

#include "runtime/load/line_info.h"
#include "runtime/load/unwinder_object.h"

enum { INSTRUCTION_SIZE = sizeof(struct bpf_insn) };

typedef struct {
    uint32_t function_length; // not 0 where a function starts
    uint32_t symbol;          // not 0 where there is a relocation
} Annotation;

typedef struct ObjectFile ObjectFile;

typedef struct {
    const char *name;
    const ObjectFile *owner;
    const uint8_t *bytes;
    size_t size;
    Annotation *annotations; // for code: one for each instruction
    int constants_fd;        // for .rodata, once a program has used it; 0 until then
} ObjectSection;

typedef struct {
    const char *name;
    ObjectSection *section; // null when undefined
    uint64_t value;
    bool is_global;
} Symbol;

struct ObjectFile {
    Arena *arena;
    Elf *elf;
    VEC(ObjectSection) sections;
    VEC(Symbol) symbols;
    Table functions; // by name
};

struct Object {
    Arena *arena;
    const Plan *plan;
    VEC(ObjectFile *) files;
    Table maps;           // by name
    ObjectFile *unwinder; // null unless stacks are taken
};

static bool read_sections(ObjectFile *file) {
    size_t names = 0;
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return false;
    vec_push(file->arena, &file->sections, (ObjectSection){.name = ""});
    for (Elf_Scn *scn = NULL; (scn = elf_nextscn(file->elf, scn));) {
        GElf_Shdr header;
        if (!gelf_getshdr(scn, &header))
            return false;
        const Elf_Data *data = elf_getdata(scn, NULL);
        ObjectSection section = {.name = elf_strptr(file->elf, names, header.sh_name),
                                 .owner = file,
                                 .bytes = data ? data->d_buf : NULL,
                                 .size = data && data->d_buf ? data->d_size : 0};
        if (!section.name)
            return false;
        if (header.sh_flags & SHF_EXECINSTR)
            section.annotations =
                arena_array(file->arena, Annotation, section.size / INSTRUCTION_SIZE);
        vec_push(file->arena, &file->sections, section);
    }
    return true;
}

// Null where there is no instruction.
static Annotation *annotation_at(const ObjectSection *section, uint64_t instruction) {
    bool exists = section && section->annotations && instruction < section->size / INSTRUCTION_SIZE;
    return exists ? &section->annotations[instruction] : NULL;
}

static ObjectSection *section_at(const ObjectFile *file, size_t index) {
    return index && index < file->sections.count ? &file->sections.items[index] : NULL;
}

static void read_symbols(ObjectFile *file, Elf_Data *data, const GElf_Shdr *header) {
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(file->elf, header->sh_link, entry.st_name);
        Symbol symbol = {name ? name : "", section_at(file, entry.st_shndx), entry.st_value,
                         GELF_ST_BIND(entry.st_info) != STB_LOCAL};
        vec_push(file->arena, &file->symbols, symbol);
        Annotation *start = annotation_at(symbol.section, symbol.value / INSTRUCTION_SIZE);
        if (GELF_ST_TYPE(entry.st_info) != STT_FUNC || !start)
            continue;
        start->function_length = (uint32_t)(entry.st_size / INSTRUCTION_SIZE);
        table_set(file->arena, &file->functions, symbol.name,
                  arena_copy(file->arena, &symbol, sizeof symbol));
    }
}

static void read_relocations(ObjectFile *file, Elf_Data *data, const GElf_Shdr *header) {
    const ObjectSection *section = section_at(file, header->sh_info);
    GElf_Rel entry;
    for (int i = 0; section && section->annotations && gelf_getrel(data, i, &entry); i++) {
        Annotation *annotation = annotation_at(section, entry.r_offset / INSTRUCTION_SIZE);
        if (annotation)
            annotation->symbol = (uint32_t)GELF_R_SYM(entry.r_info);
    }
}

static void close_file(ObjectFile *file) {
    vec_each (section, &file->sections)
        if (section->constants_fd > 0)
            close(section->constants_fd);
    elf_end(file->elf);
}

static ObjectFile *read_file(Arena *arena, const void *bytes, size_t size) {
    elf_version(EV_CURRENT);
    ObjectFile *file = arena_make(arena, ObjectFile, arena,
                                  .elf = elf_memory(arena_copy(arena, bytes, size), size));
    if (!file->elf || !read_sections(file)) {
        close_file(file);
        return NULL;
    }
    for (Elf_Scn *scn = NULL; (scn = elf_nextscn(file->elf, scn));) {
        GElf_Shdr header = {0};
        gelf_getshdr(scn, &header);
        if (header.sh_type == SHT_SYMTAB)
            read_symbols(file, elf_getdata(scn, NULL), &header);
        else if (header.sh_type == SHT_REL)
            read_relocations(file, elf_getdata(scn, NULL), &header);
    }
    return file;
}

Object *object_open(Arena *arena, const Plan *plan, const Maps *maps) {
    Object *object = arena_make(arena, Object, arena, .plan = plan);
    vec_each (compiled, &plan->objects) {
        ObjectFile *file = read_file(arena, compiled->bytes, compiled->size);
        if (!file) {
            object_close(object);
            return NULL;
        }
        vec_push(arena, &object->files, file);
    }
    if (plan->stacks.map != NONE)
        object->unwinder =
            plan->has_bounded_unwinder
                ? read_file(arena, bounded_unwinder_object, bounded_unwinder_object_size)
                : read_file(arena, unwinder_object, unwinder_object_size);
    vec_each (map, maps)
        table_set(arena, &object->maps, map->layout->symbol, map);
    return object;
}

void object_close(Object *object) {
    if (!object)
        return;
    vec_each (file, &object->files)
        close_file(*file);
    if (object->unwinder)
        close_file(object->unwinder);
}

// Frozen, so that the verifier knows the values. A descriptor, or a negative errno.
static int constants_map(ObjectSection *section) {
    if (section->constants_fd)
        return section->constants_fd;
    uint32_t key = 0;
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_RDONLY_PROG);
    int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "useq_constants", sizeof key,
                            (uint32_t)section->size, 1, &options);
    section->constants_fd = fd;
    int status = fd < 0 ? fd : bpf_map_update_elem(fd, &key, section->bytes, BPF_ANY);
    status = status < 0 ? status : bpf_map_freeze(fd);
    return status < 0 ? status : fd;
}

typedef struct {
    Object *object;
    LinkedProgram *program;
    VEC(const ObjectSection *) sections; // of each of the program's functions
    const char *problem;
} Linker;

// Appends the function unless it is there already, and returns where it starts.
static uint32_t place(Linker *linker, const ObjectSection *section, uint64_t first) {
    Arena *arena = linker->object->arena;
    LinkedProgram *program = linker->program;
    const Annotation *start = annotation_at(section, first);
    if (!start || !start->function_length ||
        !annotation_at(section, first + start->function_length - 1)) {
        linker->problem = "it refers to code that no function's symbol covers";
        return 0;
    }
    vec_each (placed, &program->functions)
        if (placed->section == section->name && placed->first_in_section == first)
            return placed->first;
    Placement placement = {section->name, (uint32_t)first, (uint32_t)program->code.count,
                           start->function_length, .is_global = false};
    vec_push(arena, &program->functions, placement);
    vec_push(arena, &linker->sections, section);
    for (uint64_t i = first; i < first + placement.length; i++) {
        struct bpf_insn instruction;
        memcpy(&instruction, section->bytes + i * INSTRUCTION_SIZE, INSTRUCTION_SIZE);
        vec_push(arena, &program->code, instruction);
    }
    return placement.first;
}

static void point_at_function(Linker *linker, uint32_t at, const ObjectSection *section,
                              uint64_t first) {
    int64_t target = place(linker, section, first);
    linker->program->code.items[at].imm = (int32_t)(target - at - 1);
}

static void point_at_map(struct bpf_insn load[2], int fd, bool is_addressed, uint64_t offset) {
    load[0].src_reg = is_addressed ? BPF_PSEUDO_MAP_VALUE : BPF_PSEUDO_MAP_FD;
    load[0].imm = fd;
    load[1].imm = (int32_t)offset;
}

static void resolve_load(Linker *linker, uint32_t at, const Symbol *symbol) {
    Object *object = linker->object;
    struct bpf_insn *load = &linker->program->code.items[at];
    uint64_t offset = symbol->value + (uint64_t)load->imm;
    const Map *map = table_get(&object->maps, symbol->name);
    if (symbol->section && symbol->section->annotations) {
        load->src_reg = BPF_PSEUDO_FUNC;
        point_at_function(linker, at, symbol->section, offset / INSTRUCTION_SIZE);
    } else if (symbol->section && starts_with(symbol->section->name, ".rodata")) {
        int fd = constants_map(symbol->section);
        if (fd < 0)
            linker->problem =
                arena_printf(object->arena, "its constants were refused (%s)", strerror(-fd));
        point_at_map(load, fd, true, offset);
    } else if (map) {
        point_at_map(load, map->fd, map->layout->is_addressed, offset);
    } else if (equal(symbol->name, PROBE_INDEX_SYMBOL)) {
        vec_push(object->arena, &linker->program->index_loads, at);
    } else if (equal(symbol->name, PROBE_COOKIE_SYMBOL)) {
        vec_push(object->arena, &linker->program->cookie_loads, at);
    } else {
        linker->problem = arena_printf(object->arena, "it needs `%s`, which the plan lacks",
                                       symbol->section ? symbol->section->name : symbol->name);
    }
}

static void call_unwinder(Linker *linker, uint32_t at, const char *name) {
    const Object *object = linker->object;
    const Symbol *entry = object->unwinder ? table_get(&object->unwinder->functions, name) : NULL;
    if (!entry) {
        linker->problem = arena_printf(object->arena, "it calls `%s`, which is not defined", name);
        return;
    }
    size_t count = linker->program->functions.count;
    point_at_function(linker, at, entry->section, entry->value / INSTRUCTION_SIZE);
    if (linker->program->functions.count > count)
        vec_last(&linker->program->functions).is_global = true;
}

static void resolve(Linker *linker, uint32_t at, const ObjectSection *section,
                    uint64_t in_section) {
    const ObjectFile *file = section->owner;
    bool is_compiled = file != linker->object->unwinder;
    struct bpf_insn instruction = linker->program->code.items[at];
    uint32_t index = section->annotations[in_section].symbol;
    const Symbol *symbol =
        index && index < file->symbols.count ? &file->symbols.items[index] : NULL;
    size_t count = linker->program->functions.count;
    bool is_call =
        instruction.code == (BPF_JMP | BPF_CALL) && instruction.src_reg == BPF_PSEUDO_CALL;
    uint64_t distance = (uint64_t)instruction.imm + 1;
    if (is_call && !symbol)
        point_at_function(linker, at, section, in_section + distance);
    else if (is_call && symbol->section && (is_compiled || !symbol->is_global))
        point_at_function(linker, at, symbol->section, symbol->value / INSTRUCTION_SIZE + distance);
    else if (is_call)
        call_unwinder(linker, at, symbol->name);
    else if (symbol)
        resolve_load(linker, at, symbol);
    if (is_call && is_compiled && linker->program->functions.count > count)
        vec_last(&linker->program->functions).is_global = true;
}

static const Symbol *find_program(const Object *object, const char *symbol) {
    ObjectFile **file = vec_find(each, &object->files, table_get(&(*each)->functions, symbol));
    return file ? table_get(&(*file)->functions, symbol) : NULL;
}

const char *object_link(Object *object, const char *symbol, LinkedProgram *program) {
    const Symbol *entry = find_program(object, symbol);
    if (!entry)
        return arena_printf(object->arena, "it has no function `%s`", symbol);
    *program = (LinkedProgram){.symbol = symbol};
    Linker linker = {.object = object, .program = program};
    place(&linker, entry->section, entry->value / INSTRUCTION_SIZE);
    for (size_t i = 0; i < linker.sections.count; i++) {
        Placement function = program->functions.items[i];
        for (uint32_t at = 0; at < function.length && !linker.problem; at++)
            resolve(&linker, function.first + at, linker.sections.items[i],
                    function.first_in_section + at);
    }
    return linker.problem;
}

static SectionBytes section_named(const ObjectFile *file, const char *name) {
    const ObjectSection *section = vec_find(each, &file->sections, equal(each->name, name));
    return section ? (SectionBytes){section->bytes, section->size} : (SectionBytes){0};
}

Span object_source_of(const Object *object, const LinkedProgram *program, uint32_t instruction) {
    const ObjectFile *file = find_program(object, program->symbol)->section->owner;
    vec_each (function, &program->functions) {
        if (instruction < function->first || instruction >= function->first + function->length)
            continue;
        uint32_t first = function->first_in_section, at = first + instruction - function->first;
        uint32_t line =
            line_info_find(section_named(file, ".BTF"), section_named(file, ".BTF.ext"),
                           function->section, first * INSTRUCTION_SIZE, at * INSTRUCTION_SIZE);
        if (line && line <= object->plan->sites.count)
            return object->plan->sites.items[line - 1];
    }
    return NO_SPAN;
}
