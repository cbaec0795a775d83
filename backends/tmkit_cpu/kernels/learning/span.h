/* The walk through a span, and how it is shared among threads.
 *
 * Outputs that own their clauses, and whose lessons do not depend on each other's votes, learn
 * apart: each goes through the span alone, with its clauses in cache and no locks. The threads of a
 * *team* each take a range of the clauses, and add up their votes at each example. All threads are
 * one team if the outputs cannot learn apart, and teams form too if threads outnumber the outputs.
 */

/* Whether the share has an output, by its number in the whole machine. */
INLINE bool has_output(const learner *l, int64_t output) {
    return (uint64_t)(output - global_output(l, 0)) < (uint64_t)l->n_outputs;
}

INLINE void learn_example(const kind_steps *kind, learner *l, team *t, const agenda *a,
                          int64_t position, int64_t place) {
    const tmkit_span *span = l->job.span;
    const int64_t first = l->job.first_output;
    int64_t negative = a->negatives ? a->negatives[position] : -1, count = 0;
    if (a->negatives && !span->votes && l->n_outputs > 2) { /* the other votes play no part */
        const int64_t label = span->targets[position];
        if (has_output(l, label)) a->outputs[count++] = label - first;
        if (has_output(l, negative)) a->outputs[count++] = negative - first;
    } else {
        for (; count < l->n_outputs; count++) a->outputs[count] = l->first_output + count;
    }
    for (int64_t i = 0; i < count; i++)
        a->votes[i] = kind->votes ? kind->votes(l, a->outputs[i] - l->first_output, place, i == 0)
                                  : partial_votes(l, a->outputs[i] - l->first_output, place);
    if (t->size > 1) add_up_votes(t, a->votes, count);
    if (span->votes && t->me == 0)
        memcpy(span->votes + position * l->job.table->n_outputs + l->first_output, a->votes,
               count * sizeof *a->votes);
    if (span->takes_part && !span->takes_part[position]) return;

    const int64_t *all = l->job.all_votes ? l->job.all_votes + position * l->job.all_outputs : NULL;
    if (l->job.teaching->method == TMKIT_FOCUSED_NEGATIVE)
        negative = focused_negative(&l->job, position, all ? all : a->votes);
    for (int64_t i = 0; i < count; i++) {
        const int64_t output = first + a->outputs[i], votes = all ? all[output] : a->votes[i];
        correction wanted = correction_of(&l->job, position, output, votes, negative);
        if (wanted.chance)
            queue_lesson(kind, l, position, place, a->outputs[i] - l->first_output, wanted);
    }
}

static void list_examples(const learner *l, agenda *a) {
    const tmkit_span *span = l->job.span;
    bool some_classes = a->negatives && l->n_outputs < l->job.all_outputs;
    a->count = 0;
    for (int64_t position = 0; position < span->n_examples; position++) {
        bool teaches = !span->takes_part || span->takes_part[position];
        if (some_classes)
            teaches &=
                has_output(l, span->targets[position]) | has_output(l, a->negatives[position]);
        a->positions[a->count] = position;
        a->count += teaches | (span->votes != NULL);
    }
}

INLINE int64_t start_of_commit(const tmkit_span *span, int64_t position) {
    return span->commit_size == 1 ? position
                                  : position - position % span->step_size % span->commit_size;
}

/* The end of the window that starts at `visit` on the agenda, and stops short of `horizon`. */
INLINE int64_t end_of_window(const kind_steps *kind, const tmkit_span *span, const agenda *a,
                             int64_t visit, int64_t horizon, int64_t commit_end) {
    int64_t end = MIN(visit + kind->window, a->count);
    if (kind->whole_commits) {
        if (visit && a->positions[visit - 1] >= start_of_commit(span, a->positions[visit]))
            horizon = commit_end;
        else if (end < a->count)
            horizon = MIN(horizon, MAX(commit_end, start_of_commit(span, a->positions[end])));
    }
    while (a->positions[end - 1] >= horizon) end--;
    return end;
}

INLINE void walk_windows(const kind_steps *kind, learner *l, team *t, const agenda *a) {
    const tmkit_span *span = l->job.span;
    const bool clauses_change = span->new_masks_per_step && span->drop_clause_chance,
               literals_change = span->new_masks_per_step && span->drop_literal_chance;
    const bool window_ends_with_step =
        literals_change || (clauses_change && kind->window_holds_votes);
    int64_t step_end = 0, commit_start = 0, commit_end = 0, window_start = 0, window_end = 0;
    for (int64_t visit = 0;; visit++) {
        if (visit && (visit == a->count || a->positions[visit] >= commit_end))
            commit(kind, l, t, commit_start);
        if (visit == a->count) break;
        const int64_t position = a->positions[visit];
        if (position >= step_end) {
            int64_t step = position / span->step_size;
            int64_t round = span->dropout_round + (span->new_masks_per_step ? step : 0);
            step_end = (step + 1) * span->step_size;
            if (!visit || clauses_change)
                drop_clauses(l, mask_key(l, TMKIT_DRAW_DROP_CLAUSE, round));
            if (!visit || literals_change)
                kind->drop_literals(l, mask_key(l, TMKIT_DRAW_DROP_LITERAL, round));
        }
        if (position >= commit_end) {
            commit_start = start_of_commit(span, position);
            commit_end = MIN(commit_start + span->commit_size, step_end);
        }
        if (visit == window_end) {
            int64_t rows[PLANE_SITES];
            int64_t horizon = window_ends_with_step ? step_end : span->n_examples;
            window_start = visit;
            window_end = end_of_window(kind, span, a, visit, horizon, commit_end);
            for (int64_t i = visit; i < window_end; i++)
                rows[i - visit] = span->rows[a->positions[i]];
            l->slice = -1;
            if (kind->open_window) kind->open_window(l, rows, window_end - visit);
            bound_sums(l, window_end - visit);
        }
        int64_t place = kind->move_to(l, visit - window_start, span->rows[position]);
        learn_example(kind, l, t, a, position, place);
    }
}

INLINE void learn_share(const kind_steps *kind, learner *l, team *t, agenda *a,
                        int64_t first_output) {
    begin_share(l, first_output);
    list_examples(l, a);
    if (kind->walk) kind->walk(l, a);
    else walk_windows(kind, l, t, a);
    wait_for_team(t); /* which may still be reading this thread's lessons */
    if (kind->end_share) kind->end_share(l);
    end_share(l);
}

typedef struct {
    int threads;
    int n_teams;
    bool apart;       /* a share has some of the outputs */
    int64_t together; /* if so, how many */
    team team;
    const int32_t *negatives;
    int64_t outputs_taken;
    bool failed;
} thread_plan;

/* The first output of a team's next share. Lone threads take what is left when they are ready. */
INLINE int64_t take_outputs(thread_plan *plan, int64_t my_team, int64_t n_teams, int64_t round) {
    if (plan->threads > plan->n_teams) return (round * n_teams + my_team) * plan->together;
    return __atomic_fetch_add(&plan->outputs_taken, plan->together, __ATOMIC_RELAXED);
}

/* `per_clause` is about the cycles that a clause costs for a lesson. */
static thread_plan plan_threads(const learning_job *job, int requested, double per_clause) {
    /* Threads that share an example wait for each other at every one, which this must repay. */
    const double cycles_worth_a_wait = 2000;
    const tmkit_vote_table *table = job->table;
    double per_lesson = 100 + table->clauses_per_output * per_clause;
    double in_all = per_lesson * job->span->n_examples;
    const int largest_team = tmkit_cpu_team_size(
        requested, table->clauses_per_output,
        MIN(per_lesson / cycles_worth_a_wait, in_all / CYCLES_WORTH_A_THREAD), 1);
    if (table->shared || job->teaching->method == TMKIT_FOCUSED_NEGATIVE)
        return (thread_plan){largest_team, 1, .together = table->n_outputs};

    const int most = tmkit_cpu_team_size(requested, table->n_outputs * largest_team, in_all,
                                         CYCLES_WORTH_A_THREAD);
    const int lone = (int)MIN(most, table->n_outputs);
    thread_plan plan = {lone, lone, .apart = true, .together = 1};
    const double team_efficiency = 0.8;
    double shortest = 1; /* in the time that one thread takes for one output */
    for (int n_teams = lone; most > lone && n_teams; n_teams--) {
        const int size = MIN(largest_team, most / n_teams);
        const double time = CEIL_DIV(table->n_outputs, n_teams) / (size * team_efficiency);
        if (time < shortest) shortest = time, plan.n_teams = n_teams, plan.threads = n_teams * size;
    }
    return plan;
}

/* Outputs that all see every example can share its planes, as long as their clauses stay in cache.
 */
static void group_outputs(thread_plan *plan, const learning_job *job, int64_t bytes_per_clause) {
    enum { CACHE_BYTES = 1 << 19 };
    if (!plan->apart || !teaches_every_output(job->teaching)) return;
    const int64_t fitting = CACHE_BYTES / bytes_per_clause / job->table->clauses_per_output;
    const int64_t rounds = CEIL_DIV(job->table->n_outputs, MAX(1, fitting) * plan->n_teams);
    plan->together = CEIL_DIV(job->table->n_outputs, rounds * plan->n_teams);
}

/* `l` starts the kind's own learner, which is all zero. */
INLINE void learn_on_thread(const kind_steps *kind, learner *l, const learning_job *job,
                            thread_plan *plan) {
    const tmkit_vote_table *table = job->table;
    /* OpenMP may have started fewer threads than planned. */
    const int64_t index = tmkit_cpu_thread_index(), n_threads = tmkit_cpu_thread_count();
    const int64_t n_teams = MIN(plan->n_teams, n_threads), my_team = index * n_teams / n_threads;
    const int64_t leader = CEIL_DIV(my_team * n_threads, n_teams);
    team t = plan->team;
    t.me = index - leader;
    t.size = CEIL_DIV((my_team + 1) * n_threads, n_teams) - leader;
    t.ballots += 2 * leader * t.ballot_bytes;
    t.members += leader;
    t.members[t.me] = l;
    int64_t n_outputs = plan->together;
    int64_t first_column = table->clauses_per_output * t.me / t.size;
    int64_t end_column = table->clauses_per_output * (t.me + 1) / t.size;

    scratch memory = {0};
    *l = take_learner(&memory, job, n_outputs, first_column, end_column - first_column);
    kind->take_memory(l, &memory);
    agenda a = {.negatives = plan->negatives};
    a.positions = TAKE(&memory, int64_t, job->span->n_examples);
    a.outputs = TAKE(&memory, int64_t, n_outputs);
    a.votes = TAKE(&memory, int64_t, n_outputs);
    if (!team_failed(&memory, &plan->failed)) {
        for (int64_t round = 0, output;
             (output = take_outputs(plan, my_team, n_teams, round)) < table->n_outputs; round++)
            learn_share(kind, l, &t, &a, output);
    }
    release(&memory);
}

static tmkit_status run_threads(const learning_job *job, thread_plan plan,
                                void (*on_thread)(const learning_job *, thread_plan *)) {
    if (job->teaching->method > TMKIT_EVERY_CLASS) return TMKIT_DECLINED;
    const int64_t n_examples = job->span->n_examples;
    scratch shared = {0};
    team *t = &plan.team;
    t->ballot_bytes = ROUND_UP(8 * (job->table->n_outputs + 1), 2 * CACHE_LINE);
    t->ballots = take_bytes(&shared, 2 * plan.threads, t->ballot_bytes);
    t->members = TAKE(&shared, learner *, plan.threads);
    int32_t *negatives =
        job->teaching->method == TMKIT_UNIFORM_NEGATIVE ? TAKE(&shared, int32_t, n_examples) : NULL;
    plan.failed = shared.failed;
    if (!plan.failed) {
        memset(t->ballots, 0, 2 * plan.threads * t->ballot_bytes);
        for (int64_t position = 0; negatives && position < n_examples; position++)
            negatives[position] = uniform_negative(job, position);
        plan.negatives = negatives;
#pragma omp parallel num_threads(plan.threads)
        on_thread(job, &plan);
    }
    release(&shared);
    return plan.failed ? TMKIT_NO_MEMORY : TMKIT_OK;
}
