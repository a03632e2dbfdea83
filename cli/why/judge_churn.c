// Processes that are started faster than they do anything.
#include "cli/why/rules.h"

// Cron and health checks start fewer.
#define FEWEST_FORKS 1
// Starting a program takes milliseconds of CPU, so one that uses far more is doing real work. On a
// slow or emulated machine it takes longer, and the sign is that the time goes to the kernel.
#define DEAREST_IDLE_CHILD 0.2
#define DEAREST_CHILD_IN_KERNEL 1.0
#define DEAREST_FORK 0.02
#define CHURN_COST 0.2
// So many are churn even if nobody reaps them, which hides their cost.
#define FORKS_OF_A_STORM 500

static double forks_of(const Ruling *ruling, const Subject *subject, const void *context) {
    (void)ruling;
    double rate = 0;
    vec_each (line, (const Lines *)context)
        rate += line->pid == subject->pid ? line->rate : 0;
    return rate;
}

static double children_of(const Ruling *ruling, const Subject *subject, const void *context) {
    (void)context;
    return subject_rate(&ruling->facts->census, subject, WORK_OF_CHILDREN);
}

// The CPUs that a crew's children use, and that it uses itself in starting them.
static double cost_of_churn(const Ruling *ruling, const Subject *leader, double forks) {
    const Census *census = &ruling->facts->census;
    double children = 0, system = 0;
    vec_each (subject, &census->subjects) {
        if (!subjects_are_alike(*subject, leader))
            continue;
        children += subject_rate(census, *subject, WORK_OF_CHILDREN);
        system += subject_rate(census, *subject, WORK_SYSTEM);
    }
    return children + fmin(system, forks * DEAREST_FORK);
}

static bool are_children_idle(const Subject *parent, double cost_of_each) {
    bool is_in_kernel = parent->done[WORK_OF_CHILDREN_SYSTEM] > parent->done[WORK_OF_CHILDREN] / 2;
    return cost_of_each <= (is_in_kernel ? DEAREST_CHILD_IN_KERNEL : DEAREST_IDLE_CHILD);
}

static void testify_to_lives(Ruling *ruling) {
    const Answer *answer = &ruling->facts->answers[STEP_FORKS];
    if (!answer->lines[1].count)
        return;
    const Line *commonest = answer->lines[1].items;
    vec_each (line, &answer->lines[1])
        commonest = line->count > commonest->count ? line : commonest;
    testify(ruling, command_on_machine(ruling, answer->queries[1]),
            "most of those that ended were called %s, and lived for %s on average", commonest->comm,
            figure(ruling, "life", line_latency(commonest), UNIT_DURATION));
}

void judge_process_churn(Ruling *ruling) {
    const Census *census = &ruling->facts->census;
    const char *command = command_on_machine(
        ruling, "tracepoint:sched:sched_process_fork: rate() by pid, comm top 10");
    double all = census->seconds > 0 ? census->forks / census->seconds : 0;
    Crew crew = heaviest_crew(ruling, children_of, NULL);
    bool is_suspected =
        all * DEAREST_FORK >= CHURN_COST || (all >= FEWEST_FORKS && crew.weight >= CHURN_COST / 2);
    const Lines *lines = is_suspected ? consult(ruling, STEP_FORKS, 0) : NULL;
    if (lines)
        crew = heaviest_crew(ruling, forks_of, lines);
    // The trace also covers moments that the census leaves out, so it gives only the share.
    double forks =
        lines && crew.leader ? all * crew.weight / lines_total(ruling->arena, lines).rate : all;
    double cost = crew.leader ? cost_of_churn(ruling, crew.leader, forks) : 0;
    if (!crew.leader ||
        !(forks >= FORKS_OF_A_STORM || (forks >= FEWEST_FORKS && cost >= CHURN_COST &&
                                        are_children_idle(crew.leader, cost / forks)))) {
        acquit(ruling, command,
               "processes and threads start at %s, useq's included, and cost little to start",
               figure(ruling, "forks", all, UNIT_RATE));
        return;
    }
    if (!is_in_question(ruling->facts, crew.leader) && !is_short_of_cpu(ruling)) {
        acquit(ruling, command, "a neighbour starts %s, but leaves the target its CPU",
               figure(ruling, "forks", forks, UNIT_RATE));
        return;
    }
    // What it burns shows as nobody's, since its children come and go between two looks.
    accuse(ruling, fmax(cost, SEVERITY_THAT_SPREADS), crew.leader->pid, NULL,
           "%s starts short-lived processes or threads, at %s", name_of_crew(ruling, &crew),
           amount(ruling, forks, UNIT_RATE));
    testify(ruling, lines ? command_of_step(ruling, STEP_FORKS, 0) : command,
            "%s starts %s, and they cost %s of a CPU", lines ? "it" : "the machine",
            figure(ruling, "forks", forks, UNIT_RATE), figure(ruling, "cpu", cost, UNIT_SHARE));
    testify_to_lives(ruling);
}
