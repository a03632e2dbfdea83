// A check's rows, as text.
#include <inttypes.h>
#include <string.h>

#include "results/formats/text/text.h"

static void add_keys(Page *page, const CheckResult *check) {
    for (size_t i = 0; i < check->key_names.count; i++) {
        const Value *key = &check->key.list.items[i];
        if (key->kind == VALUE_STACK)
            continue;
        page_add_words(page, INK_PLAIN, check->key_names.items[i]);
        text_add(page->text, " = ");
        page_use_ink(page, INK_KEY);
        page_add_value(page, key, check->key_units[i], true);
        page_use_ink(page, INK_PLAIN);
        text_add(page->text, i + 1 < check->key_names.count ? ", " : ": ");
    }
}

// "20ms, limit 20ms" would not show which side it fell on.
static bool rounds_to_limit(Arena *arena, const CheckResult *check) {
    return equal(value_text(arena, &check->value, check->unit, false),
                 value_text(arena, &check->limit, check->unit, false)) &&
           value_compare(&check->value, &check->limit) != 0;
}

CheckWording check_wording(Arena *arena, const CheckResult *check) {
    bool is_close = rounds_to_limit(arena, check),
         has_exact = !check->unit.is_share && !check->unit.seconds;
    CheckWording wording = {"", is_close && has_exact, has_exact};
    if (is_close && (check->value.kind == VALUE_REAL || !has_exact))
        wording.nearness =
            value_compare(&check->value, &check->limit) > 0 ? "just over " : "just under ";
    return wording;
}

static void add_figures(Page *page, const CheckResult *check) {
    CheckWording wording = check_wording(page->scratch, check);
    text_add(page->text, wording.nearness);
    page_use_ink(page, INK_HEADING);
    if (check->value.kind == VALUE_NULL)
        text_add(page->text, "no value");
    else
        page_add_value(page, &check->value, check->unit, wording.is_value_exact);
    page_use_ink(page, INK_PLAIN);
    text_add(page->text, ", limit ");
    page_add_value(page, &check->limit, check->unit, wording.is_limit_exact);
}

static void add_doc(Page *page, const char *doc) {
    for (const char *line = doc; *line;) {
        size_t length = strcspn(line, "\n");
        text_add(page->text, "  ");
        page_add_words(page, INK_PLAIN, arena_strndup(page->scratch, line, length));
        page_end_line(page);
        line += length + (line[length] != '\0');
    }
}

void text_add_check(Page *page, const CheckResult *check) {
    static const char *const words[] = {
        [CHECK_PASS] = "PASS", [CHECK_FAIL] = "FAIL", [CHECK_UNKNOWN] = "UNKNOWN"};
    if (check->row == 0) {
        page_add_heading(page, arena_printf(page->scratch, "check %s", check->query));
        text_add_char(page->text, '\n');
    }
    text_add(page->text, "  ");
    page_add_words(page, check->status == CHECK_PASS ? INK_PLAIN : INK_HEADING,
                   words[check->status]);
    text_repeat(page->text, " ", sizeof "UNKNOWN " - strlen(words[check->status]));
    add_keys(page, check);
    add_figures(page, check);
    if (check->reason)
        page_add_words(page, INK_PLAIN, arena_printf(page->scratch, " (%s)", check->reason));
    page_end_line(page);
    for (size_t i = 0; i < check->key_names.count; i++)
        if (check->key.list.items[i].kind == VALUE_STACK)
            page_add_stack(page, &check->key.list.items[i].stack);
    if (check->omitted)
        text_printf(page->text, "  ... %" PRIu64 " more row%s left out by top, none worse\n",
                    check->omitted, check->omitted == 1 ? "" : "s");
    if (check->doc)
        add_doc(page, check->doc);
}
