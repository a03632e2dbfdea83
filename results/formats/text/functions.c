// The table of functions that opens a result by stack.
#include <inttypes.h>

#include "results/formats/text/text.h"
#include "results/model/function_shares.h"

static bool add_cell(Page *page, const void *context, size_t row, size_t column) {
    const FunctionShare *share = &((const FunctionShares *)context)->heaviest.items[row];
    if (column < 2) {
        Value value = real_value(column ? share->total : share->own);
        page_add_value(page, &value, UNIT_SHARE, false);
        return true;
    }
    Text label = {0};
    text_add(&label, share->frame.is_kernel ? "[k] " : "");
    text_add_frame_label(&label, &share->frame);
    page_add_words(page, INK_PLAIN, text_string(&label));
    text_free(&label);
    return false;
}

void page_add_functions(Page *page, const Result *result) {
    const FunctionShares *shares = result_function_shares(page->scratch, result);
    if (!shares)
        return;
    text_add(page->text, "\n  ");
    page_add_words(page, INK_HEADING,
                   arena_printf(page->scratch, "%s by %sfunction%s%s", shares->column,
                                shares->is_of_user_code ? "user " : "", shares->key ? " of " : "",
                                shares->key ? shares->key : ""));
    page_add_words(page, INK_FAINT,
                   arena_printf(page->scratch,
                                shares->is_partial ? ", over only the %" PRIu64
                                                     " rows that top kept"
                                                   : ", over all %" PRIu64 " rows",
                                shares->row_count));
    text_add_char(page->text, '\n');
    const char *titles[] = {"own", "total", "function"};
    page_add_table(page, &(Strings){titles, .count = COUNT_OF(titles)}, shares->heaviest.count,
                   add_cell, shares);
}
