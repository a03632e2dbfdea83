// Strings: a growing buffer, and the small questions that everyone asks of text.
#pragma once

#include "base/vec.h"

// A zeroed Text is empty. It owns its bytes, which end in a NUL once anything has been added.
typedef struct {
    char *bytes;
    size_t length, capacity;
} Text;

void text_append(Text *text, const char *bytes, size_t length);
void text_add(Text *text, const char *string);
void text_add_char(Text *text, char character);
void text_repeat(Text *text, const char *string, size_t times);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2);
// Adds `separator` unless the text is empty, and returns the text.
Text *text_separate(Text *text, const char *separator);
// Adds `string` with each `from` in it replaced.
void text_add_replacing(Text *text, const char *string, char from, const char *to);
const char *text_string(const Text *text);
// Moves the contents into the arena and frees the buffer.
char *text_finish(Text *text, Arena *arena);
void text_free(Text *text);

// Appends a whole file. False, with errno set, when it cannot be read or is larger than `limit`.
bool text_read_fd(Text *text, int fd, size_t limit);
bool text_read_file(Text *text, const char *path, size_t limit);
bool text_read_at(Text *text, int folder, const char *path, size_t limit);
// All of it. Returns 0 or an errno.
int text_write_fd(const Text *text, int fd);
// As much as could be read, which may be "".
char *file_contents(Arena *arena, const char *path, size_t limit);

// Of UTF-8: a byte that starts no character.
static inline bool is_continuation(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

bool equal(const char *left, const char *right);
// The place of `word` among `words`, or `count`.
size_t word_index(const char *word, const char *const *words, size_t count);
#define equals_any(word, words) (word_index(word, words, COUNT_OF(words)) < COUNT_OF(words))
#define equals_one_of(word, ...) equals_any(word, ((const char *const[]){__VA_ARGS__}))
bool starts_with(const char *string, const char *prefix);
bool ends_with(const char *string, const char *suffix);
// `*` matches any run of characters and `?` any one.
bool wildcard_match(const char *pattern, const char *string);
bool has_wildcard(const char *pattern);
// "a, b or c", where `last` is "or".
const char *list_in_words(Arena *arena, const Strings *items, const char *last);
const char *strings_join(Arena *arena, const Strings *items, const char *separator);
Strings strings_copy(Arena *arena, const Strings *items);
// The opening of `///` text as one line: its first line's whole sentences, or else its first one.
const char *doc_summary(Arena *arena, const char *doc);
// As one word of a shell's command line.
const char *shell_quote(Arena *arena, const char *word);
// As a string in a useq program.
const char *program_quote(Arena *arena, const char *string);

// Finds the candidate nearest to a misspelt word: set `word`, offer candidates, read `best`.
typedef struct {
    const char *word;
    const char *best; // null when nothing is near
    size_t distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *candidate);
