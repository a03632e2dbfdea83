#include "results/saved/settings.h"

static PlanParam *find_param(const RunSettings *settings, const char *name) {
    return vec_find(param, &settings->params, equal(param->name, name));
}

const char *settings_param(const RunSettings *settings, const char *name) {
    const PlanParam *param = find_param(settings, name);
    return param ? param->value : NULL;
}

const char *settings_add(Arena *arena, RunSettings *all, const RunSettings *run) {
    if (run->target && !all->target)
        all->target = arena_strdup(arena, run->target);
    else if (run->target && !equal(all->target, run->target))
        all->target = SEVERAL_VALUES;
    const char *differing = NULL;
    vec_each (param, &run->params) {
        PlanParam *known = find_param(all, param->name);
        if (!known) {
            vec_push(
                arena, &all->params,
                (PlanParam){arena_strdup(arena, param->name), arena_strdup(arena, param->value)});
        } else if (!equal(known->value, param->value) && !equal(known->value, SEVERAL_VALUES)) {
            known->value = SEVERAL_VALUES;
            differing = known->name;
        }
    }
    return differing;
}
