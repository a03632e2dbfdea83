// Lexemes to tokens: everything that depends on context.
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "grammar/defines.h"
#include "grammar/parser.h"

typedef struct {
    const char *text;
    int kind;
} Keyword;

static const Keyword keywords[] = {
    {"if", IF},         {"else", ELSE},     {"while", WHILE},       {"for", FOR},
    {"unroll", UNROLL}, {"break", BREAK},   {"continue", CONTINUE}, {"return", RETURN},
    {"let", LET},       {"sizeof", SIZEOF}, {"offsetof", OFFSETOF}, {"comptime", COMPTIME},
    {"true", BOOLEAN},  {"false", BOOLEAN}, {"struct", TAG},        {"union", TAG},
    {"enum", ENUM},     {"typeof", TYPEOF}, {NULL, NAME},
};

static const Keyword clause_words[] = {{"by", BY},       {"where", WHERE}, {"top", TOP},
                                       {"every", EVERY}, {"as", AS},       {NULL, NAME}};

Span span_of_extent(const Parser *parser, Extent extent) {
    return preprocessed_span(&parser->input, extent.start, extent.end);
}

const char *text_of_extent(const Parser *parser, Extent extent) {
    return arena_strndup(parser->arena, parser->input.text + extent.start,
                         extent.end - extent.start);
}

static bool is_word(const Parser *parser, Lexeme lexeme, const char *word) {
    size_t length = lexeme.extent.end - lexeme.extent.start;
    return strlen(word) == length &&
           memcmp(parser->input.text + lexeme.extent.start, word, length) == 0;
}

static int keyword_kind(const Parser *parser, Lexeme lexeme, const Keyword *table) {
    if (lexeme.kind != NAME)
        return lexeme.kind;
    while (table->text && !is_word(parser, lexeme, table->text))
        table++;
    return table->kind;
}

static Lexeme after(Parser *parser, Lexeme lexeme) {
    return lexeme_at(parser, lexeme.extent.end);
}

static void push(Parser *parser, Lexeme lexeme, int kind) {
    lexeme.kind = kind;
    vec_push(parser->arena, &parser->queue, lexeme);
    parser->previous = lexeme;
    parser->offset = lexeme.extent.end;
}

static void end_item(Parser *parser) {
    push(parser, (Lexeme){.extent = {parser->offset, parser->offset}}, ITEM_END);
    parser->item = ITEM_NONE;
    parser->braces = parser->brackets = 0;
    parser->is_in_predicate = false;
}

// The parser recovers from the token that this pushes without a message of its own.
#define refuse(parser, lexeme, ...)                                                                \
    (push(parser, lexeme, YYerror),                                                                \
     report_error((parser)->diagnostics, span_of_extent(parser, (lexeme).extent), __VA_ARGS__))

static bool is_clause_word(const Parser *parser, Lexeme lexeme) {
    return parser->item == ITEM_QUERY && keyword_kind(parser, lexeme, clause_words) != lexeme.kind;
}

static bool ends_operand(int kind) {
    return kind == NAME || kind == NUMBER || kind == STRING || kind == VARIABLE || kind == MAP ||
           kind == POSITIONAL || kind == BOOLEAN || kind == ')' || kind == ']' || kind == '}' ||
           kind == YYerror;
}

// Two names cannot follow a value in any other way, so `worse` stays free as a name.
static bool opens_direction(Parser *parser, Lexeme name) {
    if (!is_word(parser, name, "worse") || parser->braces || parser->brackets > 0)
        return false;
    Lexeme next = after(parser, name);
    return next.kind == NAME && !next.starts_line && !is_clause_word(parser, next);
}

// Leaves out `-`, `*` and `&`, which may as well be binary.
static bool surely_starts_operand(Parser *parser, Lexeme lexeme) {
    int kind = lexeme.kind;
    if (parser->item == ITEM_QUERY &&
        (lexeme.starts_line || is_clause_word(parser, lexeme) || opens_direction(parser, lexeme)))
        return false;
    return kind == NAME || kind == NUMBER || kind == STRING || kind == VARIABLE || kind == MAP ||
           kind == POSITIONAL || kind == '(' || kind == '~' || kind == '!';
}

static bool is_qualifier(const Parser *parser, Lexeme lexeme) {
    static const char *const qualifiers[] = {"const", "volatile", "__restrict", "__user",
                                             "__rcu", "__percpu", "__iomem"};
    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        if (is_word(parser, lexeme, qualifiers[i]))
            return true;
    return false;
}

static bool is_attribute(const Parser *parser, Lexeme lexeme) {
    return is_word(parser, lexeme, "__attribute__") || is_word(parser, lexeme, "__packed") ||
           is_word(parser, lexeme, "__aligned");
}

// The last lexeme of the brackets that follow `lexeme`, or that itself if none do.
static Lexeme end_of_brackets(Parser *parser, Lexeme lexeme) {
    if (after(parser, lexeme).kind != '(')
        return lexeme;
    int depth = 0;
    do {
        lexeme = after(parser, lexeme);
        depth += (lexeme.kind == '(') - (lexeme.kind == ')');
    } while (depth > 0 && lexeme.kind != YYEOF);
    return lexeme;
}

static bool opens_type(Parser *parser, Lexeme bracket) {
    Lexeme name = after(parser, bracket);
    int kind = keyword_kind(parser, name, keywords), before = parser->previous.kind;
    if (kind == TAG || kind == ENUM || kind == TYPEOF)
        return before != NAME;
    // A typedef's name; any other is a value's.
    if (before == TYPEOF && kind == NAME && after(parser, name).kind == ')')
        return !table_get(&parser->value_names, text_of_extent(parser, name.extent)) &&
               parser->hooks->is_type(parser->hooks->context, text_of_extent(parser, name.extent));
    if (kind != NAME || before == NAME || before == UNROLL)
        return false;
    Lexeme next = after(parser, name);
    bool has_words = false, has_stars = false, has_dimension = next.kind == '[';
    for (; next.kind == NAME || next.kind == '*'; next = after(parser, next)) {
        if (next.kind == NAME && has_stars && !is_qualifier(parser, next))
            return false;
        has_words |= next.kind == NAME;
        has_stars |= next.kind == '*';
    }
    if (has_words || has_stars)
        return next.kind == ')' || next.kind == '[';
    const char *text = text_of_extent(parser, name.extent);
    if ((next.kind != ')' && !has_dimension) || table_get(&parser->value_names, text))
        return false;
    next = after(parser, next);
    if (!has_dimension && before != SIZEOF && surely_starts_operand(parser, next))
        return true;
    return (has_dimension || next.kind == '-' || next.kind == '*' || next.kind == '&') &&
           parser->hooks->is_type(parser->hooks->context, text);
}

// ---- The start of an item

// The offset of the last colon outside quotes, or 0.
static uint32_t last_colon(const Parser *parser, Lexeme probe) {
    uint32_t found = 0;
    bool is_quoted = false;
    for (uint32_t at = probe.extent.start; at < probe.extent.end; at++) {
        is_quoted ^= parser->input.text[at] == '"';
        found = parser->input.text[at] == ':' && !is_quoted ? at : found;
    }
    return found;
}

static bool has_argument(const Parser *parser, Lexeme probe) {
    const char *text = parser->input.text;
    for (uint32_t at = probe.extent.start; at + 1 < probe.extent.end; at++)
        if (text[at] == '$' && isdigit((unsigned char)text[at + 1]))
            return true;
    return false;
}

static void push_probes(Parser *parser, uint32_t end) {
    for (;;) {
        Lexeme probe = probe_at(parser, parser->offset);
        probe.extent.end = probe.extent.end < end ? probe.extent.end : end;
        push(parser, probe, PROBE);
        parser->top->reads_arguments |= has_argument(parser, probe);
        Lexeme comma = after(parser, probe);
        if (comma.kind != ',' || comma.extent.end > end)
            return;
        push(parser, comma, ',');
        if (probe_at(parser, parser->offset).kind != PROBE)
            return;
    }
}

static void refuse_subject(Parser *parser, Lexeme probe, Lexeme next) {
    static const char *const item_words[] = {"check", "param", "source", "macro", "import"};
    Suggestion word = {.word = text_of_extent(parser, probe.extent)};
    for (size_t i = 0; next.kind != YYEOF && !next.starts_line && i < COUNT_OF(item_words); i++)
        suggestion_offer(&word, item_words[i]);
    Diagnostic *error = refuse(parser, probe, "expected `:` and a measure, or a block, after this");
    if (strcasecmp(word.word, "use") == 0)
        diagnostic_help(error, "write `use()`");
    else if (!diagnostic_suggest(error, &word))
        diagnostic_help(error, "write `%s: count()`, or `%s { ... }`", word.word, word.word);
}

// If `{` or `/` follows the probes this is a block; otherwise the measures follow the last colon.
static void start_subject(Parser *parser, Lexeme probe) {
    if (is_word(parser, probe, "use") && after(parser, probe).kind == '(') {
        parser->item = ITEM_QUERY;
        push(parser, (Lexeme){.extent = {probe.extent.start, probe.extent.start}}, NO_SUBJECT);
        return;
    }
    uint32_t colon = 0;
    Lexeme next;
    for (;;) {
        uint32_t found = last_colon(parser, probe);
        colon = found ? found : colon;
        next = after(parser, probe);
        if (next.kind != ',')
            break;
        next = probe_at(parser, next.extent.end);
        if (next.kind != PROBE)
            break;
        probe = next;
    }
    bool is_block = next.kind == '{' || next.kind == '/';
    parser->item = is_block ? ITEM_BRACED : ITEM_QUERY;
    colon = next.kind == ':' ? next.extent.start : colon;
    bool lacks_colon = colon + 1 < probe.extent.end && !is_clause_word(parser, next) &&
                       (next.kind == YYEOF || (next.kind == NAME && !next.starts_line));
    if (is_block) {
        push_probes(parser, next.extent.start);
        parser->is_in_predicate = next.kind == '/';
        if (parser->is_in_predicate)
            push(parser, next, PREDICATE_OPEN);
    } else if (!colon || lacks_colon) {
        refuse_subject(parser, probe, next);
    } else {
        push_probes(parser, colon);
        push(parser, (Lexeme){.extent = {colon, colon + 1}}, ':');
    }
}

// A C header's functions and variables mean nothing here.
static void skip_declaration(Parser *parser, Lexeme lexeme) {
    for (int depth = 0; lexeme.kind != YYEOF; lexeme = after(parser, lexeme)) {
        parser->offset = lexeme.extent.end;
        depth += (lexeme.kind == '{') - (lexeme.kind == '}');
        if (depth <= 0 && (lexeme.kind == ';' || lexeme.kind == '}'))
            return;
    }
}

static bool start_declaration(Parser *parser, Lexeme first) {
    static const struct {
        const char *word;
        int next, kind;
        ItemState state;
    } starts[] = {
        {"source", NAME, SOURCE, ITEM_SOURCE},   {"field", NAME, FIELD, ITEM_STATEMENT},
        {"fields", NAME, FIELDS, ITEM_SOURCE},   {"param", NAME, PARAM, ITEM_QUERY},
        {"check", NAME, CHECK, ITEM_QUERY},      {"macro", NAME, MACRO, ITEM_MACRO},
        {"import", STRING, IMPORT, ITEM_IMPORT}, {"config", '=', CONFIG, ITEM_BRACED},
        {"let", MAP, LET, ITEM_STATEMENT},       {"typedef", NAME, TYPEDEF, ITEM_STATEMENT},
        {"struct", NAME, TAG, ITEM_TYPE},        {"union", NAME, TAG, ITEM_TYPE},
        {"enum", NAME, ENUM, ITEM_TYPE},         {"enum", '{', ENUM, ITEM_TYPE},
        {"count", NAME, COUNT, ITEM_STATEMENT},
    };
    Lexeme next = after(parser, first);
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (next.kind != starts[i].next || !is_word(parser, first, starts[i].word) ||
            (starts[i].kind == COUNT && !parser->is_in_source))
            continue;
        // Inside a source, `fields NAME;` only names a group.
        parser->item =
            starts[i].kind == FIELDS && parser->is_in_source ? ITEM_STATEMENT : starts[i].state;
        push(parser, first, starts[i].kind);
        if (starts[i].kind == FIELD || starts[i].kind == MACRO || starts[i].kind == PARAM)
            table_set(parser->arena, &parser->value_names, text_of_extent(parser, next.extent), "");
        if (starts[i].kind == SOURCE)
            push(parser, probe_at(parser, parser->offset), PROBE);
        if (starts[i].kind == CHECK)
            start_subject(parser, probe_at(parser, parser->offset));
        return true;
    }
    return false;
}

static void continue_item(Parser *parser, Lexeme lexeme);

static void start_item(Parser *parser, Lexeme first) {
    if (first.kind == ';') {
        parser->offset = first.extent.end;
    } else if (first.kind == YYEOF) {
        push(parser, first, YYEOF);
    } else if (first.kind == '}') {
        push(parser, first, parser->is_in_source ? SOURCE_CLOSE : '}');
        parser->is_in_source = false;
        end_item(parser);
    } else if (start_declaration(parser, first)) {
        return;
    } else if (span_of_extent(parser, first.extent).file != parser->file) {
        skip_declaration(parser, first);
    } else if (is_word(parser, first, "fn") && after(parser, first).kind == NAME) {
        parser->item = ITEM_BRACED;
        diagnostic_help(refuse(parser, first, "useq has no `fn` subprograms"), "write a `macro`");
    } else if (first.kind == NAME || first.kind == '*') {
        start_subject(parser, probe_at(parser, parser->offset));
    } else {
        parser->item = first.kind == '{' ? ITEM_BRACED : ITEM_QUERY;
        continue_item(parser, first);
    }
}

// ---- The rest of an item

static void refuse_stray(Parser *parser, Lexeme lexeme) {
    const char *text = text_of_extent(parser, lexeme.extent);
    Diagnostic *error = refuse(parser, lexeme, "unexpected character `%s`", text);
    static const char *const habits[][2] = {
        {"'", "write `\"` in its place"},
        {"#", "write `//` in its place"},
        {"\\", "leave it out: a query goes on where the next line starts with `by` or `where`"},
        {"`", "if it is Markdown's, leave it out"},
    };
    for (size_t i = 0; i < COUNT_OF(habits); i++)
        if (equal(text, habits[i][0]))
            diagnostic_help(error, "%s", habits[i][1]);
}

// Whether a `%` before this has nothing to divide by, and so was meant for a share.
static bool lacks_divisor(Parser *parser, Lexeme next) {
    if (next.kind == NAME)
        return is_clause_word(parser, next) ||
               (next.starts_line &&
                (is_word(parser, next, "check") || is_word(parser, next, "param") ||
                 after(parser, next).kind == ':'));
    return next.kind == YYEOF || next.kind == ';' || next.kind == ',' || next.kind == ')';
}

static void push_number(Parser *parser, Lexeme number) {
    const char *text = parser->input.text + number.extent.start;
    if (parser->previous.kind == '.') {
        number.extent.end = number.extent.start + (uint32_t)strspn(text, "0123456789");
        push(parser, number, NAME);
        return;
    }
    Lexeme next = after(parser, number);
    const char *word = next.kind == NAME ? text_of_extent(parser, next.extent) : "";
    const char *unit = !*word ? NULL : unit_suffix_find(word) ? word : unit_suffix_suggest(word);
    if (parser->item == ITEM_QUERY && next.kind == '%') {
        bool touches = next.extent.start == number.extent.end;
        if (touches && !surely_starts_operand(parser, after(parser, next)))
            number.extent.end++;
        else if (lacks_divisor(parser, after(parser, next)))
            unit = "%";
    }
    if (!unit || next.starts_line) {
        push(parser, number, NUMBER);
        return;
    }
    const char *digits = text_of_extent(parser, number.extent);
    number.extent.end = next.extent.end;
    diagnostic_help(refuse(parser, number, "write no space between a number and its unit"),
                    "write `%s%s`", digits, unit);
}

// Those that stand together are one token.
static void push_attributes(Parser *parser, Lexeme first) {
    int before = parser->previous.kind;
    Lexeme last = end_of_brackets(parser, first);
    while (is_attribute(parser, after(parser, last)))
        last = end_of_brackets(parser, after(parser, last));
    first.extent.end = last.extent.end;
    push(parser, first,
         before == '}' || before == TAG || before == ENUM ? TYPE_ATTRIBUTES : MEMBER_ATTRIBUTES);
    if (before == '}' && parser->item == ITEM_TYPE && parser->braces == 0)
        end_item(parser);
}

// `int (*name)(...)` is read as `int *name`: a probe cannot call it.
static bool push_function_pointer(Parser *parser, Lexeme bracket) {
    if (parser->item != ITEM_TYPE && parser->item != ITEM_STATEMENT)
        return false;
    Lexeme star = after(parser, bracket), name = after(parser, star), close = after(parser, name);
    if (star.kind != '*' || name.kind != NAME || close.kind != ')' ||
        after(parser, close).kind != '(')
        return false;
    push(parser, star, '*');
    push(parser, name, NAME);
    parser->offset = end_of_brackets(parser, close).extent.end;
    return true;
}

static void push_name(Parser *parser, Lexeme name) {
    int before = parser->previous.kind;
    if (before == '.' || before == ARROW || before == AS)
        push(parser, name, NAME);
    else if ((ends_operand(before) || before == COUNT) && opens_direction(parser, name))
        push(parser, name, WORSE);
    else if (is_qualifier(parser, name))
        parser->offset = name.extent.end;
    else if (is_attribute(parser, name))
        push_attributes(parser, name);
    else if (is_clause_word(parser, name) && ends_operand(before))
        push(parser, name, keyword_kind(parser, name, clause_words));
    else
        push(parser, name, keyword_kind(parser, name, keywords));
}

static bool ends_before(Parser *parser, Lexeme lexeme) {
    if (lexeme.kind == YYEOF || (lexeme.kind == '}' && parser->braces == 0))
        return true;
    if (parser->item == ITEM_IMPORT)
        return parser->previous.kind == STRING;
    if (parser->braces)
        return false;
    if (lexeme.kind == ';')
        return true;
    return parser->item == ITEM_QUERY && lexeme.starts_line && parser->brackets <= 0 &&
           ends_operand(parser->previous.kind) && !is_clause_word(parser, lexeme);
}

// Goes on at the `}` that closes the `{` just before.
static void skip_to_closing_brace(Parser *parser) {
    const char *text = parser->input.text, *at = text + parser->offset;
    for (int depth = 1; *(at += strcspn(at, "{}\"/")); at = unit_end(at)) {
        depth += (*at == '{') - (*at == '}');
        if (!depth)
            break;
    }
    parser->offset = (uint32_t)(at - text);
}

static void push_brace(Parser *parser, Lexeme brace) {
    push(parser, brace, brace.kind);
    if (parser->item == ITEM_SOURCE) {
        parser->item = ITEM_NONE;
        parser->is_in_source = true;
        const char *text = parser->input.text;
        const char *end = parser->hooks->skips_bodies ? strstr(text + parser->offset, "\n}") : NULL;
        parser->offset = end ? (uint32_t)(end - text) : parser->offset;
        return;
    }
    if (brace.kind == '{' && parser->item == ITEM_MACRO && parser->hooks->skips_bodies)
        skip_to_closing_brace(parser);
    if (brace.kind == '{' && parser->brackets <= 0)
        parser->is_in_predicate = false;
    parser->braces += brace.kind == '{' ? 1 : -1;
    if (parser->braces == 0 && !parser->is_in_predicate &&
        (parser->item == ITEM_BRACED || parser->item == ITEM_MACRO ||
         (parser->item == ITEM_TYPE && !is_attribute(parser, after(parser, brace)))))
        end_item(parser);
}

static void continue_item(Parser *parser, Lexeme lexeme) {
    int kind = lexeme.kind;
    if (ends_before(parser, lexeme)) {
        end_item(parser);
    } else if (kind == NAME) {
        push_name(parser, lexeme);
    } else if (kind == NUMBER) {
        push_number(parser, lexeme);
    } else if (kind == '{' || kind == '}') {
        push_brace(parser, lexeme);
    } else if (kind == '/' && parser->is_in_predicate && after(parser, lexeme).kind == '{') {
        parser->is_in_predicate = false;
        push(parser, lexeme, PREDICATE_CLOSE);
    } else if (kind == STRAY) {
        refuse_stray(parser, lexeme);
    } else if (kind == OPEN_STRING || kind == OPEN_COMMENT) {
        refuse(parser, lexeme, "this %s is never closed",
               kind == OPEN_STRING ? "string" : "comment");
    } else if (kind != '(' || !push_function_pointer(parser, lexeme)) {
        parser->brackets += (kind == '(' || kind == '[') - (kind == ')' || kind == ']');
        push(parser, lexeme, kind == '(' && opens_type(parser, lexeme) ? TYPE_OPEN : kind);
    }
}

int yylex(YYSTYPE *value, Extent *extent, Parser *parser) {
    if (parser->queue_start == parser->queue.count)
        parser->queue_start = parser->queue.count = 0;
    while (!parser->queue.count) {
        Lexeme lexeme = lexeme_at(parser, parser->offset);
        if (parser->item == ITEM_NONE)
            start_item(parser, lexeme);
        else
            continue_item(parser, lexeme);
    }
    Lexeme token = parser->queue.items[parser->queue_start++];
    *extent = token.extent;
    bool takes_doc =
        token.kind == SOURCE || token.kind == FIELD || token.kind == PARAM || token.kind == CHECK;
    value->NAME = text_of_extent(parser, takes_doc ? token.doc : token.extent);
    return token.kind;
}
