#include "runtime/output/output.h"

#include "runtime/output/numbers.h"

const OutputFormat *const output_formats[] = {&text_format, &json_format, &folded_format,
                                              &svg_format, NULL};

const OutputFormat *output_format_for_file(const char *path) {
    for (const OutputFormat *const *format = output_formats; *format; format++)
        for (size_t i = 0; i < COUNT_OF((*format)->endings); i++)
            if ((*format)->endings[i] && ends_with(path, (*format)->endings[i]))
                return *format;
    return NULL;
}

void page_add_time(Page *page, uint64_t time, const char *format, bool is_local, int decimals) {
    time_t second = (time_t)(time / NANOSECONDS_PER_SECOND);
    if (second != page->formatted_second || !page->formatted_time[0]) {
        struct tm parts = {0};
        (is_local ? localtime_r : gmtime_r)(&second, &parts);
        strftime(page->formatted_time, sizeof page->formatted_time, format, &parts);
        page->formatted_second = second;
    }
    text_add(page->text, page->formatted_time);
    char fraction[] = ".000000000";
    uint64_t rest = time % NANOSECONDS_PER_SECOND;
    for (size_t i = sizeof fraction - 2; rest; rest /= 10)
        fraction[i--] = (char)('0' + rest % 10);
    text_append(page->text, fraction, decimals ? (size_t)decimals + 1 : 0);
}
