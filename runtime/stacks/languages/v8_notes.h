// Tells the runtime which functions a place in V8's code stands for. The collector moves them, so
// the probe follows every pointer itself, and sends the names along.
#pragma once

#include "runtime/stacks/languages/v8_places.h"

enum { V8_NOTE_EFFORT = 64, V8_MAX_PIECES = 4, V8_LONGEST_PIECE = 2 * EXCERPT_BYTES };

typedef enum {
    V8_TAKE_FRAME,
    V8_FIND_PLACE,
    V8_BEGIN_PART,
    V8_COPY_STRING,
    V8_LEAVE_FRAME,
    V8_SEEK_FRAME
} V8Task;

// ---- Functions. Each is a SharedFunctionInfo, which all closures of the same code share.

// From a function's member, or 0 for a builtin's. A function that has met a debugger keeps it a
// step further away.
WALK_INLINE uint64_t v8_script(Walker *walker, const Walk *walk, uint64_t script) {
    const V8Layout *layout = &walk->layout.v8;
    uint64_t type = v8_type(walker, walk, script);
    if (type == layout->debug_type && layout->debug_script)
        return v8_member(walker, script, layout->debug_script);
    return type == layout->script_type ? script : 0;
}

WALK_INLINE bool v8_is_name(Walker *walker, const Walk *walk, uint64_t word) {
    return v8_is_object(word) && v8_type(walker, walk, word) < V8_FIRST_NON_STRING &&
           v8_small_member(walker, word, V8_STRING_LENGTH);
}

// A function that has been compiled keeps it in its ScopeInfo, after its variables' names and
// flags. Two places on is a name that the parser inferred.
WALK_INLINE uint64_t v8_name(Walker *walker, const Walk *walk, uint64_t function) {
    enum { NAMES_IN_ONE_TABLE = 75 };
    const V8Layout *layout = &walk->layout.v8;
    uint64_t name = v8_member(walker, function, layout->shared_name);
    if (v8_type(walker, walk, name) == layout->scope_type) {
        uint64_t count = v8_member(walker, name, layout->scope_count) >> V8_SMALL_SHIFT;
        uint64_t scope =
            name + layout->scope_variables + 8 * (count + (count < NAMES_IN_ONE_TABLE ? count : 1));
        name = v8_member(walker, scope, 0);
        if (!v8_is_name(walker, walk, name))
            name = v8_member(walker, scope, 16);
    }
    return v8_is_name(walker, walk, name) ? name : 0;
}

// ---- Notes, one for each function. Its `function` is 0 if it made no sense; `code` is the string
// of its name, or 0; `check` is its Script; and `position` is 1 + an offset in that, or 0.

// Gives the function that V8Cursor.place is in, and moves to its caller.
WALK_INLINE uint64_t v8_leave_place(Walker *walker, Walk *walk) {
    V8Cursor *at = &walk->v8;
    uint64_t place = at->place;
    walk->found.position = v8_place_offset(place);
    walk->found.has_more = v8_place_call(place) != 0;
    if (walk->found.has_more) {
        at->place = v8_call_member(walker, walk, place, 0);
        if (v8_place_call(at->place) >= v8_place_call(place))
            return walk->found.has_more = 0;
    }
    return v8_function_of_place(walker, walk, place);
}

WALK_INLINE void v8_begin_part(Walker *walker, Walk *walk) {
    const V8Layout *layout = &walk->layout.v8;
    V8Cursor *at = &walk->v8;
    uint64_t function = v8_leave_place(walker, walk);
    walk->found.function = v8_type(walker, walk, function) == layout->shared_type ? function : 0;
    at->next_string = walk->found.code = v8_name(walker, walk, function);
    walk->found.check = v8_script(walker, walk, v8_member(walker, function, layout->shared_script));
    walk_excerpt(walker, walk->found.check - 1, EXCERPT_BYTES);
    at->string = v8_member(walker, walk->found.check, layout->script_name);
    at->pieces = 0;
    at->task = V8_COPY_STRING;
}

// Copies one piece, of the script's name and then of the function's. A pair's second is mostly
// plain, and of the same type as the piece that comes first of all.
WALK_INLINE void v8_copy_string(Walker *walker, Walk *walk) {
    V8Cursor *at = &walk->v8;
    uint64_t string = at->string;
    at->string = 0;
    if (v8_is_object(string) && at->pieces++ < V8_MAX_PIECES) {
        uint64_t form = v8_type(walker, walk, string) & V8_STRING_FORM;
        uint64_t second = v8_member(walker, string, V8_STRING_SECOND);
        uint64_t size = V8_STRING_BODY + 2 * v8_small_member(walker, string, V8_STRING_LENGTH);
        walk_excerpt(walker, v8_member(walker, string, 0) - 1, V8_STRING_BODY);
        walk_excerpt(walker, string - 1,
                     form != V8_STRING_PLAIN   ? 2 * V8_STRING_BODY
                     : size < V8_LONGEST_PIECE ? size
                                               : V8_LONGEST_PIECE);
        if (form == V8_STRING_PAIR || form == V8_STRING_EXTERNAL)
            walk_excerpt(walker, second - (form == V8_STRING_PAIR), EXCERPT_BYTES);
        if (form & 1)
            at->string = v8_member(walker, string, V8_STRING_BODY);
    } else if (at->next_string) {
        at->string = at->next_string;
        at->next_string = at->pieces = 0;
    } else {
        // A search that was cut short is tried again by the next walk that meets this word.
        walk->effort += V8_NOTE_EFFORT;
        bool goes_on = !v8_is_tired(walk) && walk_send_note(walker) && walk->found.has_more;
        walk->found.part++;
        at->task = goes_on ? V8_BEGIN_PART : V8_LEAVE_FRAME;
    }
}
