// Some of an event's fields may be known only long after it, as whether an allocation is ever
// freed. Its source then emits it twice: at once, with `__is_early = true` and without those
// fields, and again when it has them. Each listener hears one of the two, and the first if that
// will do.
#include "compiler/builtins/builtin.h"

static const char LABEL[] = "__is_early";

bool is_early_emit(const Node *emit) {
    return labelled_argument(emit, LABEL) != NULL;
}

static const Field *late_field_of(const Block *listener) {
    return vec_find(field, &listener->subject->fields,
                    field->is_late && tree_reads_field(listener->body, field->syntax->name.text));
}

bool is_timely_for(const Block *listener, const Node *emit) {
    return find_field(listener->subject, LABEL) == NONE ||
           is_early_emit(emit) == !late_field_of(listener);
}

void warn_of_late_windows(Compiler *c, const Block *listener) {
    const Field *field = late_field_of(listener);
    if (field && listener->query && listener->query->plan.every)
        warn_at(c, listener->span,
                "`%s` is not known at first, so each event is in the window in which it ends, and "
                "all that outlast the run are in the last",
                field->syntax->name.text);
}
