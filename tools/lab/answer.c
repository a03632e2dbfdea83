// An answer is a cause and a culprit, in either order and loosely spelt.
#include <ctype.h>
#include <string.h>

#include "results/model/causes.h"
#include "tools/lab/session.h"

#define SEPARATORS " \t\r,;:-_/'\"`.()"

void answer_list_causes(Session *session) {
    Strings all = {(const char **)cause_names, .count = NO_CAUSE};
    say(session, INK_PLAIN, "Causes:  ", "%s", strings_join(session->arena, &all, ", "));
}

// SERVICE_COUNT when the word is no service's name or pid.
static Service service_meant(const Session *session, const char *word) {
    Suggestion suggestion = {.word = word};
    for (Service service = 0; service < SERVICE_COUNT; service++) {
        const char *pid =
            arena_printf(session->arena, "%d", session->workload.services[service].pid);
        if (equal(word, pid) || equal(word, service_names[service]))
            return service;
        suggestion_offer(&suggestion, service_names[service]);
    }
    Service service = 0;
    while (service < SERVICE_COUNT && service_names[service] != suggestion.best)
        service++;
    return service;
}

// Of the causes that have a part, one that a lesson has is likelier, and then one that it starts.
static int likeness(const char *cause, const char *part) {
    enum { SHORTEST_PART = 4 };
    if (strlen(part) < SHORTEST_PART || !strstr(cause, part))
        return 0;
    const Lesson *const *lesson = lessons;
    while (*lesson && !equal((*lesson)->cause, cause))
        lesson++;
    return 1 + 2 * (*lesson != NULL) + starts_with(cause, part) + 4 * equal(cause, part);
}

// A lesson's name stands for its cause, and so does a part that fits one cause best.
static const char *cause_meant(const char *words) {
    Suggestion suggestion = {.word = words};
    const char *holder = NULL;
    int best = 0;
    for (size_t i = 0; i < NO_CAUSE; i++) {
        suggestion_offer(&suggestion, cause_names[i]);
        int like = likeness(cause_names[i], words);
        holder = like > best ? cause_names[i] : like == best ? NULL : holder;
        best = like > best ? like : best;
    }
    if (best)
        return holder;
    for (const Lesson *const *lesson = lessons; *lesson; lesson++) {
        if (equal((*lesson)->name, words))
            return (*lesson)->cause;
        suggestion_offer(&suggestion, (*lesson)->name);
    }
    for (const Lesson *const *lesson = lessons; *lesson; lesson++)
        if (suggestion.best == (*lesson)->name)
            return (*lesson)->cause;
    return suggestion.best;
}

bool answer_is_cause(const char *word) {
    return cause_meant(word) != NULL;
}

// What joins the two in a sentence, or comes before a service in its cgroup's path.
static bool is_filler(const char *word) {
    return equals_one_of(word, "the", "in", "by", "of", "from", "pid", "useq", "lab") ||
           isdigit((unsigned char)*word);
}

bool answer_check(Session *session, char *words) {
    for (char *at = words; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    unsigned named = 0; // a bit for each service
    Text rest = {0};
    while (words) {
        const char *word = strsep(&words, SEPARATORS);
        Service service = *word ? service_meant(session, word) : SERVICE_COUNT;
        if (service < SERVICE_COUNT)
            named |= 1U << service;
        else if (*word && !is_filler(word))
            text_add(text_separate(&rest, "-"), word);
    }
    const char *said = text_finish(&rest, session->arena);
    const char *cause = *said ? cause_meant(said) : NULL;
    if (!cause || __builtin_popcount(named) != 1) {
        say(session, INK_PLAIN, "",
            "Give one cause and one service, by its name or its pid: `answer oom-kill mailer`.");
        if (cause) {
            say(session, INK_PLAIN, "", "Which one is to blame for %s? `shop` lists them.", cause);
            return false;
        }
        if (*said)
            say(session, INK_PLAIN, "", "`%.40s` does not name one of these.", said);
        answer_list_causes(session);
        return false;
    }
    const char *blamed = service_names[__builtin_ctz(named)];
    bool has_cause = equal(cause, session->lesson->cause);
    bool has_culprit = named == 1U << session->lesson->culprit;
    if (has_cause && has_culprit)
        say(session, INK_HEADING, "", "Right: the cause is %s, and the culprit is %s.", cause,
            blamed);
    else if (has_cause)
        say(session, INK_PLAIN, "", "Not yet. It is %s, but %s is not to blame.", cause, blamed);
    else
        say(session, INK_PLAIN, "", "Not yet. The cause is not %s: what evidence would show it?",
            cause);
    return has_cause && has_culprit;
}
