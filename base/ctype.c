#include "base/ctype.h"

#include <limits.h>
#include <string.h>

#include "base/text.h"

#define ANONYMOUS "(anonymous)"

// Debug information from a damaged file can make a struct contain itself.
enum { DEEPEST_ANONYMOUS_MEMBER = 16, DEEPEST_LISTED_MEMBER = 64 };

const CMembers *ctype_members(const CType *type) {
    if (type->load_members) {
        CType *loading = (CType *)type;
        void (*load)(CType *) = loading->load_members;
        loading->load_members = NULL;
        load(loading);
    }
    return &type->members;
}

bool ctype_is_record(const CType *type) {
    return type->kind == CTYPE_STRUCT || type->kind == CTYPE_UNION;
}

static bool find_member(const CType *type, const char *name, CMember *found, bool *is_in_union,
                        unsigned depth) {
    CMembers members = *ctype_members(type);
    vec_each (member, &members) {
        if (*member->name) {
            if (!equal(member->name, name))
                continue;
            *found = *member;
        } else if (depth < DEEPEST_ANONYMOUS_MEMBER &&
                   find_member(member->type, name, found, is_in_union, depth + 1)) {
            found->bit_offset += member->bit_offset;
        } else {
            continue;
        }
        *is_in_union |= type->kind == CTYPE_UNION;
        return true;
    }
    return false;
}

bool ctype_find_member(const CType *type, const char *name, CMember *found, bool *is_in_union) {
    bool shares_bytes = false;
    bool exists = find_member(type, name, found, &shares_bytes, 0);
    if (is_in_union)
        *is_in_union = shares_bytes;
    return exists;
}

static void list_members(Arena *arena, const CType *type, uint64_t base, unsigned depth,
                         CMembers *found) {
    vec_each (member, ctype_members(type)) {
        uint64_t offset = base + member->bit_offset;
        if (*member->name)
            vec_push(arena, found,
                     (CMember){member->name, member->type, offset, member->bit_width});
        else if (depth < DEEPEST_LISTED_MEMBER)
            list_members(arena, member->type, offset, depth + 1, found);
    }
}

CMembers ctype_named_members(Arena *arena, const CType *type) {
    CMembers found = {0};
    list_members(arena, type, 0, 0, &found);
    return found;
}

// ---- New types

static CType *new_type(Arena *arena, CTypeKind kind, const char *name, uint64_t size) {
    return arena_make(arena, CType, .kind = kind, .name = name, .size = size);
}

static const char *tagged_name(Arena *arena, const char *keyword, const char *tag) {
    return arena_printf(arena, "%s %s", keyword, tag && *tag ? tag : ANONYMOUS);
}

CType *ctype_pointer_to(Arena *arena, const CType *target) {
    const char *name =
        arena_printf(arena, "%s%s", target->name, ends_with(target->name, "*") ? "*" : " *");
    CType *pointer = new_type(arena, CTYPE_POINTER, name, sizeof(void *));
    pointer->target = target;
    return pointer;
}

static CType *new_array(Arena *arena, const char *name, const CType *element, uint64_t count) {
    CType *array = new_type(arena, CTYPE_ARRAY, name, element->size * count);
    array->target = element;
    array->count = count;
    return array;
}

const CType *ctype_array_of(Arena *arena, const CType *element, uint64_t count) {
    // The outer dimension is written first: two of int[3] are int[2][3].
    const char *name = element->name;
    size_t stem = element->kind == CTYPE_ARRAY ? strcspn(name, "[") : strlen(name);
    const char *length = count ? arena_printf(arena, "%llu", (unsigned long long)count) : "";
    name = arena_printf(arena, "%.*s[%s]%s", (int)stem, name, length, name + stem);
    return new_array(arena, name, element, count);
}

CType *ctype_new_number(Arena *arena, const char *name, uint64_t size, bool is_signed) {
    if (!ctype_integer(size, is_signed)) {
        uint64_t word = size % sizeof(uint64_t) ? 1 : sizeof(uint64_t);
        return new_array(arena, name, ctype_integer(word, false), size / word);
    }
    // Compilers spell one type in several ways, such as "long unsigned int".
    const CType *basic = ctype_basic(name);
    CType *number = new_type(arena, CTYPE_INTEGER, basic ? basic->name : name, size);
    number->is_signed = is_signed;
    number->is_char = basic && basic->is_char;
    return number;
}

CType *ctype_new_enum(Arena *arena, const char *name, uint64_t size, bool is_signed,
                      Labels labels) {
    CType *type = ctype_new_number(arena, tagged_name(arena, "enum", name), size, is_signed);
    labels.unnamed_prefix = ""; // 0 is a value like any other
    if (type->kind == CTYPE_INTEGER)
        type->labels = arena_copy(arena, &labels, sizeof labels);
    return type;
}

CType *ctype_new_record(Arena *arena, CTypeKind kind, const char *name, uint64_t size) {
    return new_type(arena, kind, tagged_name(arena, kind == CTYPE_UNION ? "union" : "struct", name),
                    size);
}

void ctype_name_anonymous(CType *type, const char *name) {
    if (ends_with(type->name, ANONYMOUS))
        type->name = name;
}

// ---- Types that need no description

#define INTEGER(T) {.kind = CTYPE_INTEGER, .name = #T, .size = sizeof(T), .is_signed = (T) - 1 < 1}

static const CType void_type = {.kind = CTYPE_VOID, .name = "void"};
static const CType bool_type = {.kind = CTYPE_BOOL, .name = "bool", .size = 1};
static const CType char_type = {
    .kind = CTYPE_INTEGER, .name = "char", .size = 1, .is_signed = CHAR_MIN < 0, .is_char = true};
// By rank, then by whether it is signed.
static const CType integers[][2] = {
    {INTEGER(unsigned char), INTEGER(signed char)},
    {INTEGER(unsigned short), INTEGER(short)},
    {INTEGER(unsigned int), INTEGER(int)},
    {INTEGER(unsigned long), INTEGER(long)},
    {INTEGER(unsigned long long), INTEGER(long long)},
};

enum { RANK_CHAR, RANK_SHORT, RANK_INT, RANK_LONG };

const CType *ctype_integer(uint64_t size, bool is_signed) {
    for (size_t rank = 0; rank < COUNT_OF(integers); rank++)
        if (integers[rank][is_signed].size == size)
            return &integers[rank][is_signed];
    return NULL;
}

static const CType *sized_integer(const char *word) {
    static const struct {
        const char *prefix, *suffix;
        bool is_signed;
    } families[] = {
        {"int", "", true}, {"uint", "", false}, {"int", "_t", true}, {"uint", "_t", false},
        {"s", "", true},   {"u", "", false},    {"__s", "", true},   {"__u", "", false},
    };
    static const char *const widths[] = {"8", "16", "32", "64"};
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        if (!starts_with(word, families[family].prefix))
            continue;
        const char *rest = word + strlen(families[family].prefix);
        for (size_t rank = 0; rank < COUNT_OF(widths); rank++)
            if (starts_with(rest, widths[rank]) &&
                equal(rest + strlen(widths[rank]), families[family].suffix))
                return &integers[rank][families[family].is_signed];
    }
    return NULL;
}

static const CType *type_of_one_word(const char *word) {
    if (equal(word, "void"))
        return &void_type;
    if (equal(word, "bool") || equal(word, "_Bool"))
        return &bool_type;
    if (equal(word, "size_t") || equal(word, "ssize_t"))
        return ctype_integer(sizeof(size_t), equal(word, "ssize_t"));
    return sized_integer(word);
}

enum { WORD_SIGNED, WORD_UNSIGNED, WORD_CHAR, WORD_SHORT, WORD_INT, WORD_LONG, KEYWORD_COUNT };

static const CType *type_of_keywords(const unsigned seen[KEYWORD_COUNT]) {
    unsigned signs = seen[WORD_SIGNED] + seen[WORD_UNSIGNED];
    if (signs > 1 || seen[WORD_CHAR] + seen[WORD_INT] > 1 || seen[WORD_LONG] > 2 ||
        seen[WORD_CHAR] + seen[WORD_SHORT] + (seen[WORD_LONG] > 0) > 1)
        return NULL;
    if (seen[WORD_CHAR] && !signs)
        return &char_type;
    size_t rank = seen[WORD_CHAR] ? RANK_CHAR : seen[WORD_SHORT] ? RANK_SHORT : RANK_INT;
    return &integers[rank + seen[WORD_LONG]][!seen[WORD_UNSIGNED]];
}

const CType *ctype_basic(const char *name) {
    static const char *const keywords[] = {"signed", "unsigned", "char", "short", "int", "long"};
    unsigned seen[KEYWORD_COUNT] = {0}, words = 0;
    const CType *whole = NULL;
    for (name += strspn(name, " "); *name; name += strspn(name, " ")) {
        char word[sizeof "unsigned"] = {0}; // none is longer
        size_t length = strcspn(name, " ");
        if (length >= sizeof word)
            return NULL;
        memcpy(word, name, length);
        name += length;
        if (equal(word, "const") || equal(word, "volatile"))
            continue;
        words++;
        size_t keyword = word_index(word, keywords, KEYWORD_COUNT);
        if (keyword < KEYWORD_COUNT) {
            seen[keyword]++;
            continue;
        }
        whole = type_of_one_word(word);
        if (!whole)
            return NULL;
    }
    if (whole)
        return words == 1 ? whole : NULL;
    return words ? type_of_keywords(seen) : NULL;
}
