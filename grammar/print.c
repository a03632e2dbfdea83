// The syntax tree as text: the names of columns, and --emit core.
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "grammar/syntax.h"

enum { LOOSEST = 0, PREFIX = 11, POSTFIX = 12 };

static int precedence_of(const Node *node) {
    switch (node->kind) {
    case NODE_BINARY:
        return operator_precedence(node->op);
    case NODE_CAST:
        return node->type_name ? PREFIX : precedence_of(node->left);
    case NODE_UNARY:
    case NODE_STEP:
    case NODE_COMPTIME:
        return PREFIX;
    case NODE_INTEGER:
        return node->integer < 0 ? PREFIX : POSTFIX;
    case NODE_IF:
    case NODE_BLOCK:
    case NODE_OPTIONAL:
        return LOOSEST;
    default:
        return POSTFIX;
    }
}

static void print_operand(Text *text, const Node *node, int precedence, unsigned level) {
    bool needs_brackets = precedence_of(node) < precedence;
    text_add(text, needs_brackets ? "(" : "");
    syntax_print(text, node, level);
    text_add(text, needs_brackets ? ")" : "");
}

static void print_after(Text *text, const char *before, const Node *node, unsigned level) {
    if (!node)
        return;
    text_add(text, before);
    syntax_print(text, node, level);
}

static void print_list(Text *text, const char *brackets, const Nodes *list, unsigned level) {
    text_add_char(text, brackets[0]);
    for (size_t i = 0; i < list->count; i++)
        print_after(text, i ? ", " : "", list->items[i], level);
    text_add_char(text, brackets[1]);
}

static void print_string(Text *text, const char *string) {
    static const char special[] = "\n\t\r\"\\", letters[] = "ntr\"\\";
    text_add_char(text, '"');
    for (; *string; string++) {
        const char *found = strchr(special, *string);
        if (found)
            text_printf(text, "\\%c", letters[found - special]);
        else if ((unsigned char)*string < ' ')
            text_printf(text, "\\x%02x", *string);
        else
            text_add_char(text, *string);
    }
    text_add_char(text, '"');
}

static void print_words(Text *text, const TypeName *name) {
    for (size_t i = 0; i < name->words.count; i++)
        text_printf(text, "%s%s", i ? " " : "", name->words.items[i]);
}

static void print_type(Text *text, const TypeName *name) {
    print_words(text, name);
    print_after(text, "typeof(", name->operand, 0);
    text_add(text, name->operand ? ")" : "");
    text_add(text, name->stars ? " " : "");
    text_repeat(text, "*", name->stars);
    vec_each (dimension, &name->dimensions) {
        text_add(text, "[");
        print_after(text, "", *dimension, 0);
        text_add(text, "]");
    }
}

// The passes wrap statements in blocks of their own, whose braces would tell the reader nothing.
static void print_statements(Text *text, const Node *block, unsigned level) {
    vec_each (place, &block->list) {
        const Node *item = *place;
        if (item->kind == NODE_BLOCK && !item->has_tail) {
            print_statements(text, item, level);
            continue;
        }
        text_repeat(text, "  ", level);
        syntax_print(text, item, level);
        bool is_tail = block->has_tail && place == &vec_last(&block->list);
        bool ends_in_block =
            item->kind == NODE_IF ? !item->is_ternary : item->third && !item->type_name;
        text_add(text, is_tail || ends_in_block ? "\n" : ";\n");
    }
}

static void print_block(Text *text, const Node *block, unsigned level) {
    text_add(text, "{\n");
    print_statements(text, block, level + 1);
    text_repeat(text, "  ", level);
    text_add(text, "}");
}

static void print_headed(Text *text, const char *keyword, const Node *head, const Node *body,
                         unsigned level) {
    text_add(text, keyword);
    print_after(text, " (", head, level);
    print_after(text, ") ", body, level);
}

static void print_choice(Text *text, const Node *node, unsigned level) {
    if (node->kind == NODE_IF && !node->is_ternary) {
        print_headed(text, "if", node->left, node->right, level);
        print_after(text, " else ", node->third, level);
        return;
    }
    print_operand(text, node->left, LOOSEST + 1, level);
    text_add(text, node->right ? " ? " : " ?: ");
    if (node->right) {
        print_operand(text, node->right, LOOSEST + 1, level);
        text_add(text, " : ");
    }
    if (node->third)
        print_operand(text, node->third, node->third->is_ternary ? LOOSEST : LOOSEST + 1, level);
    else
        text_add(text, "null");
}

static void print_integer(Text *text, const Node *node) {
    if (node->text && *node->text)
        text_add(text, node->text);
    else
        text_add_integer(text, node->integer);
}

static void print_measurement(Text *text, const Node *node, unsigned level) {
    text_add(text, node->kind == NODE_SIZEOF ? "sizeof(" : "offsetof(");
    if (node->type_name)
        print_type(text, node->type_name);
    print_after(text, "", node->left, level);
    if (node->kind == NODE_OFFSETOF)
        text_printf(text, ", %s", node->text);
    text_add(text, ")");
}

static void print_statement(Text *text, const Node *node, unsigned level) {
    switch (node->kind) {
    case NODE_ASSIGN:
        syntax_print(text, node->left, level);
        text_printf(text, " %s", operator_text(node->op));
        print_after(text, "= ", node->right, level);
        break;
    case NODE_LET:
        print_after(text, "let ", node->left, level);
        if (node->type_name) {
            text_add(text, ": ");
            print_type(text, node->type_name);
        }
        print_after(text, " = ", node->right, level);
        break;
    case NODE_WHILE:
    case NODE_UNROLL:
        print_headed(text, node->kind == NODE_WHILE ? "while" : "unroll", node->left, node->third,
                     level);
        break;
    case NODE_FOR:
        print_after(text, "for (", node->left, level);
        print_after(text, " : ", node->right, level);
        for (size_t i = 0; i < node->list.count; i++)
            print_after(text, i ? ".." : " : ", node->list.items[i], level);
        print_after(text, ") ", node->third, level);
        break;
    case NODE_UPDATE:
        syntax_print(text, node->left, level);
        text_add(text, " = ");
        if (node->list.count == 1)
            syntax_print(text, node->list.items[0], level);
        else
            print_list(text, "()", &node->list, level);
        break;
    case NODE_SAMPLE:
        text_printf(text, "%s(", node->text);
        print_after(text, "", node->left, level);
        vec_each (setting, &node->list)
            print_after(text, ", ", *setting, level);
        text_add(text, ")");
        print_after(text, " if ", node->right, level);
        break;
    default:
        text_add(text, node->kind == NODE_BREAK      ? "break"
                       : node->kind == NODE_CONTINUE ? "continue"
                                                     : "return");
    }
}

void syntax_print(Text *text, const Node *node, unsigned level) {
    switch (node->kind) {
    case NODE_INTEGER:
        print_integer(text, node);
        break;
    case NODE_BOOL:
        text_add(text, node->integer ? "true" : "false");
        break;
    case NODE_FAILED:
        break;
    case NODE_NULL:
        text_add(text, "null");
        break;
    case NODE_HAS_FIELD:
        text_printf(text, "(%s != null)", node->text);
        break;
    case NODE_STRING:
        print_string(text, node->text);
        break;
    case NODE_FRACTION:
    case NODE_NAME:
    case NODE_POSITIONAL:
    case NODE_VARIABLE:
    case NODE_FIELD:
        text_add(text, node->text);
        break;
    case NODE_MAP:
        text_add(text, node->text);
        if (node->list.count == 1 && node->list.items[0]->kind == NODE_TUPLE)
            print_list(text, "[]", &node->list.items[0]->list, level);
        else if (node->list.count)
            print_list(text, "[]", &node->list, level);
        break;
    case NODE_SELF:
        text_add(text, "self");
        print_after(text, "[", node->left, level);
        text_printf(text, "%s.%s", node->left ? "]" : "", node->text);
        break;
    case NODE_UNARY:
        text_add(text, operator_text(node->op));
        // Two minus signs together would read as a decrement.
        print_operand(text, node->left, node->op == OP_NEGATE ? POSTFIX : PREFIX, level);
        break;
    case NODE_BINARY:
        print_operand(text, node->left, operator_precedence(node->op), level);
        text_printf(text, " %s ", operator_text(node->op));
        print_operand(text, node->right, operator_precedence(node->op) + 1, level);
        break;
    case NODE_STEP:
        text_repeat(text, operator_text(node->op), node->is_prefix ? 2 : 0);
        syntax_print(text, node->left, level);
        text_repeat(text, operator_text(node->op), node->is_prefix ? 0 : 2);
        break;
    case NODE_CAST:
        if (node->type_name) {
            text_add(text, "(");
            print_type(text, node->type_name);
            text_add(text, ")");
        }
        print_operand(text, node->left, node->type_name ? PREFIX : LOOSEST, level);
        break;
    case NODE_MEMBER:
        print_operand(text, node->left, POSTFIX, level);
        text_printf(text, "%s%s", node->has_arrow ? "->" : ".", node->text);
        break;
    case NODE_INDEX:
        print_operand(text, node->left, POSTFIX, level);
        print_after(text, "[", node->right, level);
        text_add(text, "]");
        break;
    case NODE_CALL:
        text_add(text, node->text);
        if (!node->is_prefix)
            print_list(text, "()", &node->list, level);
        break;
    case NODE_TUPLE:
        print_list(text, "()", &node->list, level);
        break;
    case NODE_LABELLED:
        text_add(text, node->text);
        print_after(text, " = ", node->left, level);
        break;
    case NODE_SIZEOF:
    case NODE_OFFSETOF:
        print_measurement(text, node, level);
        break;
    case NODE_COMPTIME:
        text_add(text, "comptime ");
        print_operand(text, node->left, PREFIX, level);
        break;
    case NODE_IF:
    case NODE_OPTIONAL:
        print_choice(text, node, level);
        break;
    case NODE_BLOCK:
        print_block(text, node, level);
        break;
    default:
        print_statement(text, node, level);
    }
}

const char *syntax_text(Arena *arena, const Node *node) {
    Text text = {0};
    syntax_print(&text, node, 0);
    return text_finish(&text, arena);
}

const char *type_name_words(Arena *arena, const TypeName *name) {
    Text text = {0};
    print_words(&text, name);
    return text_finish(&text, arena);
}
