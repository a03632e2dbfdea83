// Operators, casts and units. Arithmetic is 64-bit, and signed if either side is or it subtracts.
#include "compiler/builtins/builtin.h"
#include "host/proc/cgroup.h"

static bool is_bare_number(const Node *node) {
    return node->kind == NODE_INTEGER && unit_is_none(node->unit) && node->integer != 0;
}

bool check_units_agree(Checker *k, const Node *left, const Type *left_type, const Node *right,
                       const Type *right_type) {
    if (!type_has_firm_unit(left_type))
        return !type_has_firm_unit(right_type) ||
               check_units_agree(k, right, right_type, left, left_type);
    const char *wanted = unit_text(k->arena, left_type->unit);
    bool is_duration = unit_equal(left_type->unit, UNIT_DURATION);
    if (is_bare_number(right) && (is_duration || unit_equal(left_type->unit, UNIT_SIZE))) {
        long long number = (long long)right->integer;
        reject(k, right, "%lld what? write %lld%s", number, number,
               unit_usual_suffix(left_type->unit));
        advise(k, "this is a %s, in %s", wanted,
               is_duration ? "ns, us, ms or s" : "B, KiB, MiB or GiB");
        return false;
    }
    if (unit_is_none(right_type->unit) || unit_equal(left_type->unit, right_type->unit))
        return true;
    reject(k, right, "expected a %s, found a %s", wanted, unit_text(k->arena, right_type->unit));
    if (left)
        diagnostic_also(k->last, left->span, "this is a %s", wanted);
    return false;
}

void warn_of_bare_scale(Arena *arena, Diagnostics *diagnostics, const Node *divisor, Unit unit) {
    static const struct {
        uint64_t number;
        const char *duration, *size;
    } scales[] = {{1000, "1us", "1kB"},    {1000000, "1ms", "1MB"}, {1000000000, "1s", "1GB"},
                  {1 << 10, NULL, "1KiB"}, {1 << 20, NULL, "1MiB"}, {1 << 30, NULL, "1GiB"}};
    for (size_t i = 0; is_bare_number(divisor) && i < COUNT_OF(scales); i++) {
        const char *meant = unit_equal(unit, UNIT_DURATION) ? scales[i].duration
                            : unit_equal(unit, UNIT_SIZE)   ? scales[i].size
                                                            : NULL;
        if (meant && divisor->integer == scales[i].number)
            diagnostic_help(report_warning(diagnostics, divisor->span,
                                           "the result is still a %s, and will print as one",
                                           unit_text(arena, unit)),
                            "for a plain number, divide by `%s`", meant);
    }
}

static void apply_units(Checker *k, const Node *node, const Type *left, const Type *right,
                        Type *result) {
    bool is_firm = type_has_firm_unit(left) || type_has_firm_unit(right);
    switch (node->op) {
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_REMAINDER:
        if (node->kind != NODE_STEP)
            check_units_agree(k, node->left, left, node->right, right);
        if (is_firm || unit_is_none(left->unit) || unit_is_none(right->unit) ||
            unit_equal(left->unit, right->unit))
            result->unit =
                type_has_firm_unit(left) || unit_is_none(right->unit) ? left->unit : right->unit;
        break;
    case OP_MULTIPLY:
        result->unit = unit_multiply(left->unit, right->unit);
        break;
    case OP_DIVIDE:
        if (type_has_firm_unit(left))
            warn_of_bare_scale(k->arena, k->diagnostics, node->right, left->unit);
        // A number with no unit fits any, so it may well have had the divisor's.
        result->unit = unit_is_none(left->unit) ? UNIT_NONE : unit_divide(left->unit, right->unit);
        break;
    default:
        break;
    }
    result->is_loose = !is_firm && !unit_is_none(result->unit);
}

static Sign sign_of(const Type *type) {
    return type->kind == TYPE_POINTER ? SIGN_UNSIGNED : type->sign;
}

static Sign result_sign(const Node *node, const Type *left, const Type *right) {
    Sign left_sign = sign_of(left), right_sign = sign_of(right);
    if (node->op == OP_SUBTRACT)
        return SIGN_SIGNED;
    if (node->op == OP_SHIFT_LEFT || node->op == OP_SHIFT_RIGHT)
        return left_sign;
    // A mask such as `~7` is only bits.
    if (node->op >= OP_BIT_OR && node->op <= OP_BIT_AND &&
        ((node->left->kind == NODE_INTEGER && right_sign == SIGN_UNSIGNED) ||
         (node->right->kind == NODE_INTEGER && left_sign == SIGN_UNSIGNED)))
        return SIGN_UNSIGNED;
    return left_sign > right_sign ? left_sign : right_sign;
}

static bool is_operand(Checker *k, const Node *node, const Node *operand, const Type *type) {
    if (type_is_number(type) && !(type_is_text(type) && type->naming == NAMING_OPEN))
        return true;
    if (type->kind != TYPE_UNKNOWN)
        reject(k, operand, "`%s` needs a number, not %s", operator_text(node->op),
               type_text(k->arena, type));
    return false;
}

const Type *arithmetic_type(Checker *k, const Node *node, const Type *left, const Type *right) {
    // As in `@n = @n + 1`, where the type comes only from itself.
    if (k->guesses && !k->is_last_round &&
        (left->kind == TYPE_UNKNOWN) != (right->kind == TYPE_UNKNOWN))
        *(left->kind == TYPE_UNKNOWN ? &left : &right) = type_integer(k->arena, 8, SIGN_EITHER);
    bool has_left = is_operand(k, node, node->left, left);
    if (!is_operand(k, node, node->right, right) || !has_left)
        return &type_unknown;
    bool left_points = left->kind == TYPE_POINTER, right_points = right->kind == TYPE_POINTER;
    if ((node->op == OP_ADD && left_points != right_points) ||
        (node->op == OP_SUBTRACT && left_points && !right_points))
        return type_of_c(k->arena, (left_points ? left : right)->ctype, false);
    if ((node->op == OP_DIVIDE || node->op == OP_REMAINDER) && node->right->kind == NODE_INTEGER &&
        node->right->integer == 0 && !node->right->detail)
        return reject(k, node->right, "this divides by zero");
    Type result = *type_integer(k->arena, 64, result_sign(node, left, right));
    apply_units(k, node, left, right, &result);
    return type_copy(k->arena, result);
}

const Type *check_unary(Checker *k, Node *node) {
    if (node->op == OP_NOT) {
        check_condition(k, node->left);
        return &type_bool;
    }
    if (node->op == OP_ADDRESS)
        return check_address(k, node);
    const Type *operand = check_value(k, node->left);
    if (!is_operand(k, node, node->left, operand))
        return &type_unknown;
    if (node->op == OP_COMPLEMENT)
        return operand->kind == TYPE_INTEGER && operand->sign != SIGN_EITHER
                   ? type_integer(k->arena, operand->bits, operand->sign)
               : operand->kind == TYPE_POINTER ? &type_uint64
                                               : &type_int64;
    Type result = type_int64;
    result.unit = operand->unit;
    result.is_loose = operand->is_loose;
    return type_copy(k->arena, result);
}

// `op == "write"` compares numbers, and a name that the field can never have is an error.
static void compare_with_name(Checker *k, Node *node) {
    const Type *type = node->left->type;
    const char *name = node->right->text;
    NodeDetail *detail = detail_of(k->c, node);
    detail->values.count = 0;
    Suggestion suggestion = {.word = name};
    Text all = {0};
    vec_each (label, &type->labels->names) {
        if (equal(label->name, name))
            vec_push(k->arena, &detail->values, label->value);
        if (k->is_last_round && type->naming != NAMING_OPEN) {
            suggestion_offer(&suggestion, label->name);
            text_printf(&all, "%s\"%s\"", all.length ? ", " : "", label->name);
        }
    }
    if (!detail->values.count && type->naming != NAMING_OPEN) {
        reject(k, node->right, "this can never be \"%s\"", name);
        if (suggestion.best)
            advise(k, "did you mean \"%s\"?", suggestion.best);
        else if (type->labels->names.count <= 12)
            advise(k, "it is one of %s", text_string(&all));
    }
    text_free(&all);
}

static void compare_with_cgroup(Checker *k, Node *node) {
    Target group = {0};
    const char *problem =
        k->is_last_round ? cgroup_find(k->arena, node->right->text, &group) : NULL;
    if (problem || group.cgroup_controller)
        reject(k, node->right, "%s",
               problem ? problem : "`cgroup` is a group of the unified hierarchy");
    if (k->is_last_round)
        vec_push(k->arena, &detail_of(k->c, node)->values, (int64_t)group.cgroup_id);
}

// `raddr == "10.0.0.1"` means `raddr == ntop(pton("10.0.0.1"))`.
static void read_as_address(Checker *k, Node **literal) {
    Span span = (*literal)->span;
    *literal = make_call(k->c, "ntop", span, make_call(k->c, "pton", span, *literal));
    check(k, *literal);
}

static bool is_cgroup(const Type *type) {
    return type->kind == TYPE_TOKEN && type->shape == SHAPE_CGROUP;
}

static bool is_group_name(const Type *type) {
    return type->kind == TYPE_TOKEN && type->shape == SHAPE_GROUP_NAME;
}

static void check_number_has_name(Checker *k, const Type *type, const Node *number) {
    if (type->naming == NAMING_CLOSED && number->kind == NODE_INTEGER && number->integer < 0 &&
        !vec_any(label, &type->labels->names, label->value < 0))
        reject(k, number, "this can never be negative");
}

static void check_sign_test(Checker *k, Node **value, const Node *bound, bool is_equality) {
    Wide number = 0;
    if (constant_value(NULL, bound, &number) && (number < 0 || (number == 0 && !is_equality)))
        doubt_untyped_result(k, value, true);
}

static const Type *check_comparison(Checker *k, Node *node) {
    bool is_equality = node->op == OP_EQUAL || node->op == OP_NOT_EQUAL;
    if (is_equality && node->left->kind == NODE_STRING) {
        Node *literal = node->left;
        node->left = node->right;
        node->right = literal;
    }
    if (node->right->kind == NODE_STRING && node->left->type->kind == TYPE_BLOB &&
        node->left->type->shape == SHAPE_INET)
        read_as_address(k, &node->right);
    const Type *left = node->left->type, *right = node->right->type;
    if (left->kind == TYPE_UNKNOWN || right->kind == TYPE_UNKNOWN)
        return &type_bool;
    if (is_equality && node->right->kind == NODE_STRING && (left->labels || is_cgroup(left))) {
        (left->labels ? compare_with_name : compare_with_cgroup)(k, node);
        return &type_bool;
    }
    if (is_equality && (is_group_name(left) || is_group_name(right))) {
        if (node->right->kind == NODE_STRING)
            compare_with_group_name(k, node);
        else
            reject(k, node,
                   "a container, a pod or a unit can be compared only with a name in quotes");
        return &type_bool;
    }
    bool are_text = type_is_text(left) && type_is_text(right) &&
                    (!left->labels || left->labels != right->labels);
    if (are_text) {
        if (is_equality)
            fit_to_comm(k->c, node->left, node->right);
        expect_string(k, &node->left);
        expect_string(k, &node->right);
    } else if ((type_is_number(left) || is_cgroup(left)) &&
               (type_is_number(right) || is_cgroup(right))) {
        check_units_agree(k, node->left, left, node->right, right);
        check_number_has_name(k, left, node->right);
        check_sign_test(k, &node->left, node->right, is_equality);
        check_sign_test(k, &node->right, node->left, is_equality);
    } else {
        const Type *common = is_equality ? type_join(k->arena, left, right) : NULL;
        if (!common) {
            reject(k, node, "`%s` cannot compare %s with %s", operator_text(node->op),
                   type_text(k->arena, left), type_text(k->arena, right));
            if (right->kind == TYPE_STRING && type_is_number(left) && left->bits != 32)
                advise(k, "`str()` reads the string at an address");
            return &type_bool;
        }
        coerce(k, &node->left, common);
        coerce(k, &node->right, common);
    }
    return &type_bool;
}

const Type *check_binary(Checker *k, Node *node) {
    if (node->op == OP_AND || node->op == OP_OR) {
        check_condition(k, node->left);
        check_condition(k, node->right);
        return &type_bool;
    }
    const Type *left = check_value(k, node->left), *right = check_value(k, node->right);
    if (node->op >= OP_EQUAL && node->op <= OP_GREATER_EQUAL)
        return check_comparison(k, node);
    return arithmetic_type(k, node, left, right);
}

static bool is_array(const Type *type) {
    return type->kind == TYPE_FOREIGN && type->ctype->kind == CTYPE_ARRAY;
}

// `(uint8[4])x` and `(int8[])x` see the bytes of a number or a string as an array.
static const Type *cast_to_array(Checker *k, const Node *node, const CType *array,
                                 const Type *from) {
    uint64_t size = from->kind == TYPE_STRING    ? from->capacity
                    : from->kind == TYPE_POINTER ? 8
                                                 : from->bits / 8U;
    if (!array->count && array->target->size)
        array = ctype_array_of(k->arena, array->target, size / array->target->size);
    // A string is cut, or padded with zeros.
    bool fits = from->kind == TYPE_STRING   ? array->size <= LARGEST_VALUE
                : from->sign == SIGN_EITHER ? array->size >= size && array->size <= 8
                                            : array->size == size;
    if (!fits || !array->size)
        return reject(k, node, "%s does not have the size of %s", type_text(k->arena, from),
                      array->name);
    return type_of_c(k->arena, array, false);
}

const Type *check_cast(Checker *k, Node *node) {
    const Type *from = check_value(k, node->left);
    const Type *to = check_type_name(k, node);
    if (from->kind == TYPE_UNKNOWN || to->kind == TYPE_UNKNOWN)
        return to->kind == TYPE_STRING || to->kind == TYPE_POINTER || is_array(to) ? &type_unknown
                                                                                   : to;
    if (to->kind == TYPE_POINTER && from->kind == TYPE_POINTER &&
        to->ctype->target == from->ctype->target)
        return from;
    if (type_is_number(to) &&
        (type_is_scalar(from) || (to->kind == TYPE_BOOL && from->kind == TYPE_STRING)))
        return to;
    if (to->kind == TYPE_POINTER && is_place(node->left))
        return to;
    if (to->kind == TYPE_INTEGER && is_array(from) && from->ctype->size * 8 == to->bits)
        return to;
    if (to->kind == TYPE_STRING && (type_is_text(from) || from->labels))
        return from->labels ? type_of_labels(k->arena, from->labels) : from;
    if (to->kind == TYPE_STRING && is_array(from) && from->ctype->target->size == 1 &&
        from->ctype->count)
        return type_string(k->arena, from->ctype->count);
    if (is_array(to) && (type_is_number(from) || from->kind == TYPE_STRING))
        return cast_to_array(k, node, to->ctype, from);
    const Type *joined = type_join(k->arena, to, from);
    if (node->type_name->operand && joined && type_equal(joined, to))
        return to;
    reject(k, node, "%s cannot be cast to %s", type_text(k->arena, from), type_text(k->arena, to));
    if (to->kind == TYPE_FOREIGN && !is_array(to))
        advise(k, "cast to a pointer: `(%s *)`", to->ctype->name);
    return &type_unknown;
}
