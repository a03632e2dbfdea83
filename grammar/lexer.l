%option reentrant noyywrap nounput noinput nodefault never-interactive 8bit
%option extra-type="Parser *"

%top{
#include <string.h>

#include "grammar/parser.h"
}

%{
#define YY_DECL static int scan(yyscan_t yyscanner, int condition)
#define YY_INPUT(buffer, result, size) result = fill(yyextra, buffer, size)
#define YY_USER_ACTION                                                                             \
    yyextra->scanned.extent = (Extent){yyextra->scan_offset, yyextra->scan_offset + yyleng};       \
    yyextra->scan_offset += yyleng;

// Looking ahead throws the buffer away, so it is filled a little at a time; but more for a long
// lexeme, which is scanned again at each fill.
static int fill(Parser *parser, char *buffer, int size) {
    uint32_t wanted = 128 + parser->read_offset - parser->scan_offset;
    uint32_t left = parser->input.length - parser->read_offset;
    wanted = wanted < left ? wanted : left;
    wanted = wanted < (uint32_t)size ? wanted : (uint32_t)size;
    memcpy(buffer, parser->input.text + parser->read_offset, wanted);
    parser->read_offset += wanted;
    return (int)wanted;
}

static void note_doc(Lexeme *lexeme) {
    if (lexeme->doc.end == 0)
        lexeme->doc.start = lexeme->extent.start;
    lexeme->doc.end = lexeme->extent.end;
}
%}

%s PROBE_NAME

word     [A-Za-z_][A-Za-z0-9_]*
tail     ([0-9A-Za-z_]|\xc2\xb5|\xce\xbc)*
string   \"([^"\\\n]|\\.)*\"
part     ([^ \t\r\n,;:{}()"]|{string})*

%%

%{
    BEGIN(condition);
%}

[ \t\r\f\v]+                       ;
\n                                 yyextra->scanned.starts_line = true;
\n[ \t\r]*\n                       { yyextra->scanned.starts_line = true; yyextra->scanned.doc = (Extent){0}; }
"///".*                            note_doc(&yyextra->scanned);
"//".*                             ;
"/*"([^*]|\*+[^*/])*\*+"/"         ;
"/*"([^*]|\*+[^*/])*\**            return OPEN_COMMENT;

<PROBE_NAME>[A-Za-z_*][A-Za-z0-9_.*]*(:{part})*  return PROBE;

{word}                             return NAME;
"$"{word}                          return VARIABLE;
"$"([0-9]+|#)                      return POSITIONAL;
"@"{word}?                         return MAP;
[0-9]{tail}("."[0-9]{tail})?       return NUMBER;
{string}                           return STRING;
\"([^"\\\n]|\\.)*                  return OPEN_STRING;

"||"                               return OR;
"&&"                               return AND;
"=="                               return EQUAL;
"!="                               return NOT_EQUAL;
"<="                               return LESS_EQUAL;
">="                               return GREATER_EQUAL;
"<<"                               return SHIFT_LEFT;
">>"                               return SHIFT_RIGHT;
"++"|"--"                          return STEP;
"->"                               return ARROW;
".."                               return RANGE;
([-+*/%&|^]|"<<"|">>")"="          return UPDATE;
[-+*/%&|^~!<>=?:;,.(){}\[\]]       return yytext[0];

[\xc2-\xf4][\x80-\xbf]+|.          return STRAY;

%%

void lexer_open(Parser *parser) {
    yylex_init_extra(parser, &parser->scanner);
    yyrestart(NULL, parser->scanner);
}

void lexer_close(Parser *parser) {
    yylex_destroy(parser->scanner);
}

static Lexeme scan_from(Parser *parser, uint32_t offset, int condition) {
    if (offset != parser->scan_offset) {
        parser->read_offset = parser->scan_offset = offset;
        yyrestart(NULL, parser->scanner);
    }
    parser->scanned = (Lexeme){0};
    parser->scanned.kind = scan(parser->scanner, condition);
    if (parser->scanned.kind == YYEOF)
        parser->scanned.extent = (Extent){offset, offset};
    return parser->scanned;
}

Lexeme lexeme_at(Parser *parser, uint32_t offset) {
    return scan_from(parser, offset, INITIAL);
}

Lexeme probe_at(Parser *parser, uint32_t offset) {
    return scan_from(parser, offset, PROBE_NAME);
}
