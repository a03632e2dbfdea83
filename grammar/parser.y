%require "3.6"
%define api.pure full
%define api.value.type union
%define api.location.type {Extent}
%define parse.error custom
%define parse.lac full
%locations
%param {Parser *parser}
%expect 0
%initial-action { (void)yynerrs; } // clang would call it unused

%code requires {
#include "grammar/build.h"
}

%code provides {
int yylex(YYSTYPE *value, Extent *extent, Parser *parser);
}

%code {
#include <string.h>

#define YYLLOC_DEFAULT(result, parts, count)                                                       \
    ((result) = (count) ? (Extent){YYRHSLOC(parts, 1).start, YYRHSLOC(parts, count).end}           \
                        : (Extent){YYRHSLOC(parts, 0).end, YYRHSLOC(parts, 0).end})
#define ADD(list, ...) vec_push(parser->arena, &(list), __VA_ARGS__)
#define NO_NODES ((Nodes){0})

// Only a full stack comes here.
static void yyerror(const Extent *extent, Parser *parser, const char *message) {
    (void)message;
    report_error(parser->diagnostics, span_of_extent(parser, *extent),
                 "this nests more than %d deep", DEEPEST_NESTING);
}
}

%token <const char *> NAME "a name" VARIABLE "a variable" MAP "a map" POSITIONAL "an argument"
%token <const char *> NUMBER "a number" STRING "a string" BOOLEAN "true or false"
%token <const char *> PROBE "a source or a probe" STEP "`++`" UPDATE "`+=`" TAG "`struct`"
%token <const char *> SOURCE "`source`" FIELD "`field`" PARAM "`param`" CHECK "`check`"
%token TYPE_ATTRIBUTES "an attribute" MEMBER_ATTRIBUTES "a member's attribute"
%token NO_SUBJECT "`use()`"
%token MACRO "`macro`" IMPORT "`import`" CONFIG "`config`" TYPEDEF "`typedef`" ENUM "`enum`"
%token IF "`if`" ELSE "`else`" WHILE "`while`" FOR "`for`" UNROLL "`unroll`" LET "`let`"
%token BREAK "`break`" CONTINUE "`continue`" RETURN "`return`" TYPEOF "`typeof`"
%token SIZEOF "`sizeof`" OFFSETOF "`offsetof`" COMPTIME "`comptime`"
%token BY "`by`" WHERE "`where`" TOP "`top`" EVERY "`every`" AS "`as`"
%token OR "`||`" AND "`&&`" EQUAL "`==`" NOT_EQUAL "`!=`" LESS_EQUAL "`<=`" GREATER_EQUAL "`>=`"
%token SHIFT_LEFT "`<<`" SHIFT_RIGHT "`>>`" ARROW "`->`" RANGE "`..`"
%token TYPE_OPEN "a type in brackets" PREDICATE_OPEN "a predicate" PREDICATE_CLOSE "`/`"
%token WORSE "`worse`" COUNT "`count`"
%token FIELDS "`fields`" SOURCE_CLOSE "the source's `}`" ITEM_END "the end of the line"
%token STRAY OPEN_STRING OPEN_COMMENT

%type <Node *> block statement compound branch loop_head value argument expression unary postfix
%type <Node *> primary predicate initial parameter width
%type <Nodes> statements arguments argument_list parameters parameter_list dimensions
%type <Nodes> source_parameters
%type <Words> probes subject
%type <Word> late_name
%type <Column> column
%type <Columns> columns
%type <QuerySyntax *> query
%type <TypeName *> type type_of annotation base_type
%type <TypeDefinition *> definition
%type <Declarator> declarator first_declarator enumerator
%type <Declarators> members ended_members declarators enumerators
%type <Strings> type_words
%type <const char *> type_word optional_name path
%type <unsigned> stars
%type <TypeAttributes> member_attributes
%type <Direction> worse optional_worse

%right '?' ':'
%left OR
%left AND
%left '|'
%left '^'
%left '&'
%left EQUAL NOT_EQUAL
%left '<' LESS_EQUAL '>' GREATER_EQUAL
%left SHIFT_LEFT SHIFT_RIGHT
%left '+' '-'
%left '*' '/' '%'
// `@m[k]` is a map with a key, never an index into `@m`.
%precedence MAP
%precedence '['

%%

program:
  %empty
| program item ITEM_END
| program query ITEM_END { add_query(parser, $2, @2); }
| program CHECK query ITEM_END {
    $3->is_check = true;
    $3->doc = build_doc(parser, $2);
    add_query(parser, $3, @3);
  }
| program PARAM NAME '=' expression ITEM_END {
    ADD(parser->top->params, (ParamSyntax){build_word(parser, $3, @3), build_doc(parser, $2), $5});
  }
| program source ITEM_END
| program field_group ITEM_END
| program IMPORT STRING ITEM_END {
    Word path = build_word(parser, $3, @3);
    path.text = unquote(parser, $3, path.span);
    ADD(parser->top->imports, path);
  }
| program error ITEM_END { parser->items = parser->top; yyerrok; }
;

source:
  SOURCE PROBE source_parameters '{' { open_source(parser, build_word(parser, $2, @2), $3, $1); }
  source_items SOURCE_CLOSE { parser->items = parser->top; }
;

source_parameters: %empty { $$ = NO_NODES; } | '(' parameter_list ')' { $$ = $2; } ;

source_items:
  %empty
| source_items item ITEM_END
| source_items FIELDS NAME ITEM_END { add_field_group(parser, build_word(parser, $3, @3)); }
| source_items COUNT worse ITEM_END { set_count_direction(parser, $3, @2); }
| source_items error ITEM_END { yyerrok; }
;

field_group:
  FIELDS NAME '{' { open_field_group(parser, build_word(parser, $2, @2)); }
  fields SOURCE_CLOSE { parser->items = parser->top; }
;

fields: %empty | fields field ITEM_END | fields error ITEM_END { yyerrok; } ;

field:
  FIELD NAME ':' type initial optional_worse {
    ADD(parser->items->fields,
        (FieldSyntax){build_word(parser, $2, @2), build_doc(parser, $1), $4, $5, $6});
  }
;

worse: WORSE NAME { $$ = build_direction(parser, $2, @2); } ;
optional_worse: %empty { $$ = DIRECTION_UNSTATED; } | worse ;

item:
  probes predicate block { ADD(parser->items->blocks, (BlockSyntax){$1, $2, $3}); }
| field
| MACRO NAME '(' parameters ')' block {
    ADD(parser->items->macros,
        (MacroSyntax){build_word(parser, $2, @2), $4, $6, span_of_extent(parser, @$)});
  }
| LET MAP '=' expression { ADD(parser->items->maps, (Binding){build_word(parser, $2, @2), $4}); }
| CONFIG '=' '{' settings optional_setting '}'
| definition { ADD(parser->items->types, $1); }
| TAG NAME { (void)$1; (void)$2; }
| TYPEDEF base_type declarators {
    Declarators names = build_members(parser, (Declarators){0}, $2, $3);
    ADD(parser->items->types, build_definition(parser, @$, NULL, NULL, names));
  }
;

settings: %empty | settings setting ';' ;
optional_setting: %empty | setting ;
setting:
  NAME '=' expression { ADD(parser->items->settings, (Binding){build_word(parser, $1, @1), $3}); }
;

probes:
  PROBE { $$ = (Words){0}; ADD($$, build_word(parser, $1, @1)); }
| probes ',' PROBE { $$ = $1; ADD($$, build_word(parser, $3, @3)); }
;

predicate:
  %empty { $$ = NULL; }
| ',' { $$ = NULL; }
| PREDICATE_OPEN expression PREDICATE_CLOSE { $$ = $2; }
;

parameters: %empty { $$ = NO_NODES; } | parameter_list ;
parameter_list:
  parameter { $$ = append(parser, NO_NODES, $1); }
| parameter_list ',' parameter { $$ = append(parser, $1, $3); }
;
parameter:
  NAME { $$ = build_named(parser, NODE_NAME, @$, $1, NULL); table_set(parser->arena, &parser->value_names, $1, $1); }
| VARIABLE { $$ = build_named(parser, NODE_VARIABLE, @$, $1, NULL); }
| MAP { $$ = build_named(parser, NODE_MAP, @$, $1, NULL); }
;

// ---- Queries

query:
  subject columns {
    $$ = arena_new(parser->arena, QuerySyntax);
    *$$ = (QuerySyntax){.probes = $1, .measures = $2};
  }
| query BY columns { $$ = $1; vec_each(key, &$3) ADD($$->keys, *key); }
| query WHERE expression late_name { $$ = $1; set_clause(parser, &$$->where, $3, "where"); name_check(parser, $$, $4); }
| query TOP expression late_name { $$ = $1; set_clause(parser, &$$->top, $3, "top"); name_check(parser, $$, $4); }
| query EVERY expression late_name { $$ = $1; set_clause(parser, &$$->every, $3, "every"); name_check(parser, $$, $4); }
;

late_name:
  %empty { $$ = (Word){0}; }
| AS NAME { $$ = build_word(parser, $2, @2); }
| AS STRING { $$ = build_word(parser, $2, @2); }
;

subject: probes ':' | NO_SUBJECT { $$ = (Words){0}; } ;

columns:
  column { $$ = (Columns){0}; ADD($$, $1); }
| columns ',' column { $$ = $1; ADD($$, $3); }
;

column:
  expression optional_worse { $$ = (Column){$1, .worse = $2}; }
| expression AS NAME optional_worse { $$ = (Column){$1, build_word(parser, $3, @3), $4}; }
| expression AS STRING optional_worse { $$ = (Column){$1, build_word(parser, $3, @3), $4}; }
;

// ---- Types

type:
  type_words stars dimensions { $$ = build_type(parser, @$, $1, $2, $3); }
| type_of stars dimensions { $$ = build_derived_type(parser, @$, $1, $2, $3); }
;

type_of:
  TYPEOF '(' expression ')' { $$ = build_type(parser, @$, (Strings){0}, 0, NO_NODES); $$->operand = $3; }
| TYPEOF TYPE_OPEN type ')' { $$ = $3; }
;

type_words:
  type_word { $$ = (Strings){0}; ADD($$, $1); }
| type_words type_word { $$ = $1; ADD($$, $2); }
;

type_word:
  NAME
| TAG NAME { $$ = arena_printf(parser->arena, "%s %s", $1, $2); }
| ENUM NAME { $$ = arena_printf(parser->arena, "enum %s", $2); }
;

stars: %empty { $$ = 0; } | stars '*' { $$ = $1 + 1; } ;

dimensions:
  %empty { $$ = NO_NODES; }
| dimensions '[' ']' { $$ = append(parser, $1, NULL); }
| dimensions '[' expression ']' { $$ = append(parser, $1, $3); }
;

optional_name: %empty { $$ = NULL; } | NAME ;

definition:
  TAG optional_name '{' members '}' { $$ = build_definition(parser, @$, $1, $2, $4); }
| ENUM optional_name '{' enumerators optional_comma '}' {
    $$ = build_definition(parser, @$, "enum", $2, $4);
  }
| TAG TYPE_ATTRIBUTES optional_name '{' members '}' {
    $$ = build_definition(parser, @$, $1, $3, $5);
    add_attributes(parser, &$$->attributes, @2);
  }
| ENUM TYPE_ATTRIBUTES optional_name '{' enumerators optional_comma '}' {
    $$ = build_definition(parser, @$, "enum", $3, $5);
    add_attributes(parser, &$$->attributes, @2);
  }
| definition TYPE_ATTRIBUTES { $$ = $1; add_attributes(parser, &$$->attributes, @2); }
;

optional_comma: %empty | ',' ;

enumerators:
  enumerator { $$ = (Declarators){0}; ADD($$, $1); }
| enumerators ',' enumerator { $$ = $1; ADD($$, $3); }
;

enumerator: NAME initial { $$ = (Declarator){$1, span_of_extent(parser, @1), .value = $2}; } ;

members:
  ended_members
| ended_members base_type declarators { $$ = build_members(parser, $1, $2, $3); }
;

ended_members:
  %empty { $$ = (Declarators){0}; }
| ended_members ';'
| ended_members base_type declarators ';' { $$ = build_members(parser, $1, $2, $3); }
;

// The words of `unsigned int count` run on into the member's name; build_members() parts them.
base_type:
  type_words { $$ = build_type(parser, @$, $1, 0, NO_NODES); }
| definition { $$ = build_type(parser, @$, (Strings){0}, 0, NO_NODES); $$->definition = $1; }
| definition NAME {
    $$ = build_type(parser, @$, (Strings){0}, 0, NO_NODES);
    $$->definition = $1;
    ADD($$->words, $1->tag);
    ADD($$->words, $2);
  }
;

declarators:
  first_declarator { $$ = (Declarators){0}; ADD($$, $1); }
| declarators ',' declarator { $$ = $1; ADD($$, $3); }
;

first_declarator:
  dimensions width member_attributes {
    $$ = (Declarator){.type = build_type(parser, @$, (Strings){0}, 0, $1), .value = $2, .attributes = $3};
  }
| '*' declarator { $$ = $2; $$.type->stars++; }
;

declarator:
  stars NAME dimensions width member_attributes {
    $$ = (Declarator){.name = $2, .type = build_type(parser, @$, (Strings){0}, $1, $3), .value = $4};
    $$.attributes = $5;
  }
;

member_attributes:
  %empty { $$ = (TypeAttributes){0}; }
| MEMBER_ATTRIBUTES { $$ = (TypeAttributes){0}; add_attributes(parser, &$$, @1); }
;

width: %empty { $$ = NULL; } | ':' expression { $$ = $2; } ;

// ---- Statements

block:
  '{' statements '}' { $$ = build_block(parser, @$, $2, NULL); }
| '{' statements statement '}' { $$ = build_block(parser, @$, $2, $3); }
| '{' statements error '}' { $$ = build_block(parser, @$, $2, NULL); }
;

statements:
  %empty { $$ = NO_NODES; }
| statements ';'
| statements statement ';' { $$ = append(parser, $1, $2); }
| statements compound { $$ = append(parser, $1, $2); }
| statements error ';' { $$ = $1; }
;

statement:
  expression
| unary '=' value { $$ = build(parser, NODE_ASSIGN, @$, $1, $3, NULL); }
| unary UPDATE value { $$ = build_update(parser, $2, @$, $1, $3); }
| LET VARIABLE annotation initial {
    $$ = build(parser, NODE_LET, @$, build_named(parser, NODE_VARIABLE, @2, $2, NULL), $4, NULL);
    $$->type_name = $3;
  }
| BREAK { $$ = build(parser, NODE_BREAK, @$, NULL, NULL, NULL); }
| CONTINUE { $$ = build(parser, NODE_CONTINUE, @$, NULL, NULL, NULL); }
| RETURN { $$ = build(parser, NODE_RETURN, @$, NULL, NULL, NULL); }
| RETURN expression { $$ = build(parser, NODE_RETURN, @$, $2, NULL, NULL); }
;

annotation: %empty { $$ = NULL; } | ':' type { $$ = $2; } ;
initial: %empty { $$ = NULL; } | '=' value { $$ = $2; } ;

compound:
  block
| branch
| WHILE expression block { $$ = build(parser, NODE_WHILE, @$, $2, NULL, $3); }
| UNROLL expression block { $$ = build(parser, NODE_UNROLL, @$, $2, NULL, $3); }
| FOR loop_head block { $$ = build(parser, NODE_FOR, @$, $2->left, $2->right, $3); $$->list = $2->list; }
;

branch:
  IF expression block { $$ = build(parser, NODE_IF, @$, $2, $3, NULL); }
| IF expression block ELSE block { $$ = build(parser, NODE_IF, @$, $2, $3, $5); }
| IF expression block ELSE branch { $$ = build(parser, NODE_IF, @$, $2, $3, $5); }
;

loop_head:
  '(' loop_head ')' { $$ = $2; }
| VARIABLE ':' expression {
    $$ = build(parser, NODE_FOR, @$, build_named(parser, NODE_VARIABLE, @1, $1, NULL), $3, NULL);
  }
| VARIABLE ':' expression RANGE expression {
    $$ = build_list(parser, NODE_FOR, @$, NULL, append(parser, append(parser, NO_NODES, $3), $5));
    $$->left = build_named(parser, NODE_VARIABLE, @1, $1, NULL);
  }
;

// ---- Expressions

value: expression | block | branch ;

arguments: %empty { $$ = NO_NODES; } | argument_list ;
argument_list:
  argument { $$ = append(parser, NO_NODES, $1); }
| argument_list ',' argument { $$ = append(parser, $1, $3); }
;
argument:
  value
| NAME '=' value { $$ = build_named(parser, NODE_LABELLED, @$, $1, $3); }
| expression AS NAME { $$ = build_named(parser, NODE_LABELLED, @$, $3, $1); }
;

expression:
  unary
| expression '?' expression ':' expression {
    $$ = build(parser, NODE_IF, @$, $1, $3, $5);
    $$->is_ternary = true;
  }
| expression '?' ':' expression {
    $$ = build(parser, NODE_IF, @$, $1, NULL, $4);
    $$->is_ternary = true;
  }
| expression OR expression { $$ = build_operator(parser, OP_OR, @$, $1, $3); }
| expression AND expression { $$ = build_operator(parser, OP_AND, @$, $1, $3); }
| expression '|' expression { $$ = build_operator(parser, OP_BIT_OR, @$, $1, $3); }
| expression '^' expression { $$ = build_operator(parser, OP_BIT_XOR, @$, $1, $3); }
| expression '&' expression { $$ = build_operator(parser, OP_BIT_AND, @$, $1, $3); }
| expression EQUAL expression { $$ = build_operator(parser, OP_EQUAL, @$, $1, $3); }
| expression NOT_EQUAL expression { $$ = build_operator(parser, OP_NOT_EQUAL, @$, $1, $3); }
| expression '<' expression { $$ = build_operator(parser, OP_LESS, @$, $1, $3); }
| expression LESS_EQUAL expression { $$ = build_operator(parser, OP_LESS_EQUAL, @$, $1, $3); }
| expression '>' expression { $$ = build_operator(parser, OP_GREATER, @$, $1, $3); }
| expression GREATER_EQUAL expression { $$ = build_operator(parser, OP_GREATER_EQUAL, @$, $1, $3); }
| expression SHIFT_LEFT expression { $$ = build_operator(parser, OP_SHIFT_LEFT, @$, $1, $3); }
| expression SHIFT_RIGHT expression { $$ = build_operator(parser, OP_SHIFT_RIGHT, @$, $1, $3); }
| expression '+' expression { $$ = build_operator(parser, OP_ADD, @$, $1, $3); }
| expression '-' expression { $$ = build_operator(parser, OP_SUBTRACT, @$, $1, $3); }
| expression '*' expression { $$ = build_operator(parser, OP_MULTIPLY, @$, $1, $3); }
| expression '/' expression { $$ = build_operator(parser, OP_DIVIDE, @$, $1, $3); }
| expression '%' expression { $$ = build_operator(parser, OP_REMAINDER, @$, $1, $3); }
;

unary:
  postfix
| '!' unary { $$ = build_operator(parser, OP_NOT, @$, $2, NULL); }
| '~' unary { $$ = build_operator(parser, OP_COMPLEMENT, @$, $2, NULL); }
| '-' unary { $$ = build_operator(parser, OP_NEGATE, @$, $2, NULL); }
| '*' unary { $$ = build_operator(parser, OP_DEREFERENCE, @$, $2, NULL); }
| '&' unary { $$ = build_operator(parser, OP_ADDRESS, @$, $2, NULL); }
| STEP unary { $$ = build_update(parser, $1, @$, $2, NULL); $$->is_prefix = true; }
| COMPTIME unary { $$ = build(parser, NODE_COMPTIME, @$, $2, NULL, NULL); }
| TYPE_OPEN type ')' unary { $$ = build(parser, NODE_CAST, @$, $4, NULL, NULL); $$->type_name = $2; }
;

postfix:
  primary
| postfix '.' NAME { $$ = build_named(parser, NODE_MEMBER, @$, $3, $1); }
| postfix ARROW NAME { $$ = build_named(parser, NODE_MEMBER, @$, $3, $1); $$->has_arrow = true; }
| postfix '[' expression ']' { $$ = build(parser, NODE_INDEX, @$, $1, $3, NULL); }
| postfix STEP { $$ = build_update(parser, $2, @$, $1, NULL); }
;

primary:
  NUMBER { $$ = build_number(parser, $1, @1); }
| STRING { $$ = build_named(parser, NODE_STRING, @$, NULL, NULL); $$->text = unquote(parser, $1, $$->span); }
| BOOLEAN { $$ = build_named(parser, NODE_BOOL, @$, NULL, NULL); $$->integer = equal($1, "true"); }
| POSITIONAL { $$ = build_positional(parser, $1, @1); }
| NAME { $$ = build_named(parser, NODE_NAME, @$, $1, NULL); }
| VARIABLE { $$ = build_named(parser, NODE_VARIABLE, @$, $1, NULL); }
| MAP { $$ = build_named(parser, NODE_MAP, @$, $1, NULL); }
| MAP '[' argument_list ']' { $$ = build_list(parser, NODE_MAP, @$, $1, $3); }
| NAME '(' arguments ')' { $$ = build_list(parser, NODE_CALL, @$, $1, $3); }
| '(' argument_list ')' { $$ = build_brackets(parser, @$, $2); }
| '(' argument_list ',' ')' { $$ = build_list(parser, NODE_TUPLE, @$, NULL, $2); }
| SIZEOF '(' expression ')' { $$ = build(parser, NODE_SIZEOF, @$, $3, NULL, NULL); }
| SIZEOF TYPE_OPEN type ')' { $$ = build_named(parser, NODE_SIZEOF, @$, NULL, NULL); $$->type_name = $3; }
| OFFSETOF '(' expression ',' path ')' { $$ = build_named(parser, NODE_OFFSETOF, @$, $5, $3); }
| OFFSETOF TYPE_OPEN type ',' path ')' {
    $$ = build_named(parser, NODE_OFFSETOF, @$, $5, NULL);
    $$->type_name = $3;
  }
;

path: NAME | path '.' NAME { $$ = arena_printf(parser->arena, "%s.%s", $1, $3); } ;

%%

static bool is_among(yysymbol_kind_t symbol, const yysymbol_kind_t *symbols, int count) {
    for (int i = 0; i < count; i++)
        if (symbols[i] == symbol)
            return true;
    return false;
}

static const char *symbol_text(Parser *parser, yysymbol_kind_t symbol) {
    const char *name = yysymbol_name(symbol);
    return *name == '\'' ? arena_printf(parser->arena, "`%c`", name[1]) : name;
}

// Where a value or an operator could stand, naming each of them would hide the likely one.
static const char *describe_expected(Parser *parser, const yysymbol_kind_t *symbols, int count) {
    if (is_among(YYSYMBOL_PROBE, symbols, count))
        return "a source or a probe";
    if (is_among(YYSYMBOL_LET, symbols, count))
        return "a statement or `}`";
    if (is_among(YYSYMBOL_NUMBER, symbols, count))
        return "a value";
    bool follows_value = is_among(YYSYMBOL_OR, symbols, count);
    Strings names = {0};
    for (int i = 0; i < count; i++) {
        const char *name = symbol_text(parser, symbols[i]);
        bool is_word = name[1] >= 'a' && name[1] <= 'z';
        if (symbols[i] == YYSYMBOL_WORSE && count > 1)
            continue;
        if (!follows_value || is_word || symbols[i] == YYSYMBOL_PREDICATE_CLOSE ||
            strchr(")]{};,:", name[1]))
            ADD(names, name);
    }
    return list_in_words(parser->arena, &names, "or");
}

static int yyreport_syntax_error(const yypcontext_t *context, Parser *parser) {
    yysymbol_kind_t expected[YYNTOKENS];
    int count = yypcontext_expected_tokens(context, expected, YYNTOKENS);
    Extent extent = *yypcontext_location(context);
    const char *found = text_of_extent(parser, extent);
    Diagnostic *error = report_error(
        parser->diagnostics, span_of_extent(parser, extent), "expected %s, found %s",
        describe_expected(parser, expected, count),
        *found ? arena_printf(parser->arena, "`%s`", found) : "nothing more");
    if (equal(found, "=") && is_among(YYSYMBOL_EQUAL, expected, count))
        diagnostic_help(error, "to compare, write `==`");
    if ((equal(found, "and") || equal(found, "or")) && is_among(YYSYMBOL_OR, expected, count))
        diagnostic_help(error, "write `%s`", equal(found, "or") ? "||" : "&&");
    else if (equal(found, "worse") && is_among(YYSYMBOL_WORSE, expected, count))
        diagnostic_help(error, "write `worse higher` or `worse lower`");
    else if (yypcontext_token(context) == YYSYMBOL_NAME && is_among(YYSYMBOL_BY, expected, count)) {
        Suggestion clause = {.word = found};
        static const char *const words[] = {"by", "where", "top", "every", "as", "worse"};
        for (size_t i = 0; i < COUNT_OF(words); i++)
            suggestion_offer(&clause, words[i]);
        diagnostic_suggest(error, &clause);
    }
    return 0;
}

// A comment must end at a lone carriage return too, or it would swallow the rest of the file.
static const SourceFile *with_newlines(Arena *arena, const SourceFile *file) {
    if (!memchr(file->text, '\r', file->length))
        return file;
    SourceFile *copy = arena_copy(arena, file, sizeof *file);
    char *text = arena_strndup(arena, file->text, file->length);
    for (size_t i = 0; i < file->length; i++)
        if (text[i] == '\r' && text[i + 1] != '\n')
            text[i] = '\n';
    copy->text = text;
    return copy;
}

Syntax *parse(const SourceFile *file, const ParseHooks *hooks, Diagnostics *diagnostics) {
    file = with_newlines(diagnostics->arena, file);
    Parser parser = {.arena = diagnostics->arena,
                     .diagnostics = diagnostics,
                     .hooks = hooks,
                     .file = file,
                     .input = preprocess(file, hooks, diagnostics)};
    parser.top = parser.items = arena_new(parser.arena, Syntax);
    parser.top->doc = build_file_doc(&parser);
    if (hooks->only.file) {
        parser.offset = hooks->only.start;
        parser.input.length = hooks->only.end;
    }
    lexer_open(&parser);
    yyparse(&parser);
    lexer_close(&parser);
    return parser.top;
}
