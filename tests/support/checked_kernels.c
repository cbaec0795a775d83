/* The cpu kernels with their cache checks on, and a way to move automata behind the caches' back.
 */

#define TMKIT_CHECK_CACHES
#include LEVEL_SOURCE

static tmkit_backend tables[N_KINDS];
static tmkit_bank *last_standard, *last_sparse;

static tmkit_status note_standard(const tmkit_bank_spec *spec, tmkit_bank **created) {
    const tmkit_status status = create_bank(spec, created);
    if (status == TMKIT_OK) last_standard = *created;
    return status;
}

static tmkit_status note_sparse(const tmkit_bank_spec *spec, tmkit_bank **created) {
    const tmkit_status status = create_sparse(spec, created);
    if (status == TMKIT_OK) last_sparse = *created;
    return status;
}

void start(void (*report)(const char *message)) {
    report_stale_cache = report;
    tmkit_cpu_init_threads(0);
    tmkit_cpu_always_split = true;
    memcpy(tables, TABLES, sizeof tables);
    tables[0].create = note_standard;
    tables[1].create = note_sparse;
}

void watch_paths(void (*report)(const char *name)) { report_path = report; }

const tmkit_backend *table(int kind) { return &tables[kind]; }

/* Both act on the bank of their kind that was made last. */

void set_standard_state(int clause, int literal, int state) {
    set_state(automata_of(last_standard, clause), last_standard->state_bytes, literal, state);
}

void set_sparse_state(int clause, int slot, int state) {
    const sparse_bank *bank = (sparse_bank *)last_sparse;
    bank->states[first_slot(bank, clause, 0) + slot] = (uint8_t)(SPARSE_BOUNDARY + state);
}
