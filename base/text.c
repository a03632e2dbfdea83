#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { READ_SIZE = 16384, LONGEST_SUGGESTED = 96 };

static char *reserve(Text *text, size_t more) {
    if (text->length + more >= text->capacity) {
        text->capacity = (text->length + more + 32) * 2;
        text->bytes = must_realloc(text->bytes, text->capacity);
    }
    return text->bytes + text->length;
}

static void advance(Text *text, size_t length) {
    text->length += length;
    text->bytes[text->length] = '\0';
}

void text_append(Text *text, const char *bytes, size_t length) {
    char *end = reserve(text, length);
    if (length)
        memcpy(end, bytes, length);
    advance(text, length);
}

void text_add(Text *text, const char *string) {
    text_append(text, string, strlen(string));
}

void text_add_char(Text *text, char character) {
    *reserve(text, 1) = character;
    advance(text, 1);
}

void text_repeat(Text *text, const char *string, size_t times) {
    for (size_t i = 0; i < times; i++)
        text_add(text, string);
}

void text_printf(Text *text, const char *format, ...) {
    for (size_t needed = 64;;) {
        char *end = reserve(text, needed);
        va_list arguments;
        va_start(arguments, format);
        needed = (size_t)vsnprintf(end, text->capacity - text->length, format, arguments);
        va_end(arguments);
        if (text->length + needed < text->capacity) {
            advance(text, needed);
            return;
        }
    }
}

Text *text_separate(Text *text, const char *separator) {
    text_add(text, text->length ? separator : "");
    return text;
}

void text_add_replacing(Text *text, const char *string, char from, const char *to) {
    for (const char *found; (found = strchr(string, from)); string = found + 1) {
        text_append(text, string, (size_t)(found - string));
        text_add(text, to);
    }
    text_add(text, string);
}

const char *text_string(const Text *text) {
    return text->length ? text->bytes : "";
}

char *text_finish(Text *text, Arena *arena) {
    char *copy = arena_strndup(arena, text->bytes, text->length);
    text_free(text);
    return copy;
}

void text_free(Text *text) {
    free(text->bytes);
    *text = (Text){0};
}

int text_write_fd(const Text *text, int fd) {
    for (size_t done = 0; done < text->length;) {
        ssize_t part = write(fd, text->bytes + done, text->length - done);
        if (part < 0 && errno != EINTR)
            return errno;
        done += part < 0 ? 0 : (size_t)part;
    }
    return 0;
}

bool text_read_fd(Text *text, int fd, size_t limit) {
    for (size_t start = text->length; text->length - start <= limit;) {
        ssize_t got = read(fd, reserve(text, READ_SIZE), READ_SIZE);
        advance(text, got > 0 ? (size_t)got : 0);
        if (got == 0 || (got < 0 && errno != EINTR))
            return got == 0;
    }
    errno = EFBIG;
    return false;
}

bool text_read_at(Text *text, int folder, const char *path, size_t limit) {
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool complete = text_read_fd(text, fd, limit);
    int error = errno;
    close(fd);
    errno = error;
    return complete;
}

bool text_read_file(Text *text, const char *path, size_t limit) {
    return text_read_at(text, AT_FDCWD, path, limit);
}

char *file_contents(Arena *arena, const char *path, size_t limit) {
    Text text = {0};
    text_read_file(&text, path, limit);
    return text_finish(&text, arena);
}

size_t word_index(const char *word, const char *const *words, size_t count) {
    size_t index = 0;
    while (index < count && !equal(word, words[index]))
        index++;
    return index;
}

bool equal(const char *left, const char *right) {
    return strcmp(left, right) == 0;
}

bool starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *string, const char *suffix) {
    size_t length = strlen(string), suffix_length = strlen(suffix);
    return length >= suffix_length && equal(string + length - suffix_length, suffix);
}

bool wildcard_match(const char *pattern, const char *string) {
    const char *after_star = NULL, *retry = NULL;
    while (*string) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = string;
        } else if (*pattern == *string || *pattern == '?') {
            pattern++;
            string++;
        } else if (after_star) {
            pattern = after_star;
            string = ++retry;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

bool has_wildcard(const char *pattern) {
    return strpbrk(pattern, "*?") != NULL;
}

const char *list_in_words(Arena *arena, const Strings *items, const char *last) {
    Text text = {0};
    for (size_t i = 0; i < items->count; i++) {
        if (i > 0 && i + 1 == items->count)
            text_printf(&text, " %s ", last);
        else if (i > 0)
            text_add(&text, ", ");
        text_add(&text, items->items[i]);
    }
    return text_finish(&text, arena);
}

const char *strings_join(Arena *arena, const Strings *items, const char *separator) {
    Text text = {0};
    vec_each (item, items)
        text_printf(&text, "%s%s", item == items->items ? "" : separator, *item);
    return text_finish(&text, arena);
}

Strings strings_copy(Arena *arena, const Strings *items) {
    Strings copy = {0};
    vec_each (item, items)
        vec_push(arena, &copy, arena_strdup(arena, *item));
    return copy;
}

const char *program_quote(Arena *arena, const char *string) {
    Text quoted = {0};
    text_add_char(&quoted, '"');
    for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
        if (*at < ' ' || *at > '~')
            text_printf(&quoted, "\\x%02x", *at);
        else
            text_printf(&quoted, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    }
    text_add_char(&quoted, '"');
    return text_finish(&quoted, arena);
}

static bool same_letter(char left, char right) {
    return tolower((unsigned char)left) == tolower((unsigned char)right);
}

// Insertions, deletions, changes and swaps of neighbours each cost one; case is free.
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t rows[3][LONGEST_SUGGESTED + 1] = {0};
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            row[j] =
                MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void suggestion_offer(Suggestion *suggestion, const char *candidate) {
    size_t length = strlen(suggestion->word), candidate_length = strlen(candidate);
    size_t allowed = MIN(length < 3 ? 1 : (length + 1) / 3, 4);
    if (length > LONGEST_SUGGESTED || candidate_length > LONGEST_SUGGESTED ||
        candidate_length > length + allowed || length > candidate_length + allowed ||
        equal(candidate, suggestion->word))
        return;
    size_t distance = edit_distance(suggestion->word, length, candidate, candidate_length);
    if (distance <= allowed && distance < length &&
        (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

const char *doc_summary(Arena *arena, const char *doc) {
    size_t first_line = strcspn(doc, "\n"), length = 0, at = 0;
    for (; doc[at] && !starts_with(doc + at, "\n\n") && (at < first_line || !length); at++)
        if (doc[at] == '.' && strchr(" \n", doc[at + 1]))
            length = at + 1;
    char *summary = arena_strndup(arena, doc, length ? length : at);
    for (char *end = summary; (end = strchr(end, '\n'));)
        *end = ' ';
    return summary;
}

const char *shell_quote(Arena *arena, const char *word) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+./:,@";
    if (*word && !word[strspn(word, plain)])
        return word;
    Text quoted = {0};
    text_add_char(&quoted, '\'');
    for (const char *at = word; *at; at++) {
        if (*at == '\'')
            text_add(&quoted, "'\\''");
        else
            text_add_char(&quoted, *at);
    }
    text_add_char(&quoted, '\'');
    return text_finish(&quoted, arena);
}
