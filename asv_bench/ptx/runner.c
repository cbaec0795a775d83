// Runs one launch of integer PTX. Programs run in turn, and so do their warps between barriers.
// One order is enough, since two accesses whose order could matter are reported as a race.
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef uint64_t u64;
typedef int64_t i64;
typedef uint32_t u32;
typedef u64 Lanes[32];

// Those from `bar` on need the whole warp.
// clang-format off
#define OPERATIONS(X) \
    X(mov) X(cvt) X(pack) X(unpack) X(selp) X(add) X(sub) X(neg) X(abs) X(min) X(max) X(div) \
    X(rem) X(mul_lo) X(mul_hi) X(mul_wide) X(mad_lo) X(mad_wide) X(and) X(or) X(xor) X(not) \
    X(shl) X(shr) X(shf_l_wrap) X(shf_r_wrap) X(shf_l_clamp) X(shf_r_clamp) X(popc) X(clz) \
    X(bfe) X(bfi) X(prmt) X(setp_eq) X(setp_ne) X(setp_lt) X(setp_le) X(setp_gt) X(setp_ge) \
    X(ld_param) X(ld_global) X(ld_shared) X(st_global) X(st_shared) X(atom_global_add) \
    X(atom_global_and) X(atom_global_or) X(bra) X(ret) \
    X(bar) X(bar_warp) X(shfl_up) X(shfl_bfly) X(shfl_idx) X(redux_add) X(redux_min) \
    X(redux_max) X(redux_or) X(ldmatrix_shared) X(ldmatrix_trans_shared) X(stmatrix_shared) \
    X(stmatrix_trans_shared)
// clang-format on
#define AS_NUMBER(name) OP_##name,
#define AS_TEXT(name) #name " "
enum { OPERATIONS(AS_NUMBER) };
const char *const operations = OPERATIONS(AS_TEXT);

enum { NO_GUARD, THREAD, LANE, PROGRAM, N_PROGRAMS }; // the first registers
enum { FINISHED = INT32_MAX, MOST_STEPS = 1 << 24, MOST_WARPS = 32 };
#define ALL_LANES UINT32_MAX
#define FOR_EACH_LANE(lane, mask)                                                                  \
    for (int lane = 0; lane < 32; lane++)                                                          \
        if ((mask) >> lane & 1)

typedef struct {
    i64 op, bits, is_signed, to_bits, to_signed, guard, negated;
    i64 offset; // of an address, or the target of a branch
    i64 n_to, n_from, to[4], from[5];
} Instruction;

typedef struct {
    const Instruction *code;
    const u64 *initial_values;
    const u64 (*tensors)[3]; // the first address of each, its size, and that of an element
    i64 n_registers, n_tensors, shared_bytes, n_programs, n_warps, finds_races;
    i64 instructions, sectors, waits; // see `Cost` in runner.py
    const char *fault;
    i64 fault_at, fault_address;
} Launch;

// The last accesses to a cell. Time 0 is never, and the clock ticks at every barrier.
typedef enum { READ, WRITE, ADD, AND, OR } Kind; // the last three are atomic
enum { SEVERAL_LANES = 1, SEVERAL_WARPS = 2 };
typedef struct {
    u32 time;
    uint16_t thread;
    uint8_t several, kind;
} Access;
typedef struct {
    Access read, write;
} History;

typedef struct {
    uint8_t *bytes;
    u64 start, size;
    int cell_shift; // a cell is a tensor's element, or a byte of shared memory
    History *history;
} Memory;

typedef struct {
    Lanes *registers;
    u32 *ready; // by register: after how many waits for memory its value is there
    u32 waits, synced_at, first_thread;
    int next[32]; // by lane
    i64 steps;
} Warp;

static Launch *launch;
static Memory shared, *tensors;
static Warp warps[MOST_WARPS], *warp;
static u32 now, program_began, last_barrier;
static jmp_buf on_fault;

static _Noreturn void fail(const char *fault) {
    launch->fault = fault;
    longjmp(on_fault, 1);
}

// ---- Memory

static bool is_ordered(Access earlier, u32 thread) {
    if (earlier.time < program_began) return earlier.time == 0;
    if (earlier.time < last_barrier) return true;
    if (earlier.several == SEVERAL_WARPS || earlier.thread / 32 != thread / 32) return false;
    return earlier.time < warp->synced_at || (!earlier.several && earlier.thread == thread);
}

// An access takes the place of one that is ordered before it, and otherwise joins it.
static void record(Access *last, Kind kind, u32 thread) {
    if (is_ordered(*last, thread)) {
        *last = (Access){now, thread, 0, kind};
    } else if (last->time >= program_began) {
        last->several = last->several == SEVERAL_WARPS || last->thread / 32 != thread / 32
                            ? SEVERAL_WARPS
                            : SEVERAL_LANES;
        last->time = now;
    }
}

static void require_order(Access earlier, u32 thread) {
    if (is_ordered(earlier, thread)) return;
    fail(earlier.time < program_began ? "a race between programs" : "a race between threads");
}

static void check_races(History *history, Kind kind, u32 thread, bool changes) {
    // Atomic operations may meet, and so may stores of one value.
    Kind last = history->write.kind;
    bool may_meet = kind == WRITE ? last == WRITE && !changes : kind > WRITE && last > WRITE;
    if (!may_meet) require_order(history->write, thread);
    if (kind != READ) require_order(history->read, thread);
    record(kind == READ ? &history->read : &history->write, kind, thread);
}

static Memory *locate(bool is_shared, u64 address, u64 size) {
    launch->fault_address = address;
    if (address & (size - 1)) fail("a misaligned address");
    Memory *memory = is_shared ? &shared : tensors;
    for (i64 left = is_shared ? 1 : launch->n_tensors; left; left--, memory++)
        if (address - memory->start < memory->size &&
            address + size - memory->start <= memory->size)
            return memory;
    fail("an address out of bounds");
}

// Gives what was there before.
static inline u64 access(Memory *memory, u64 address, int size, Kind kind, int lane, u64 value) {
    u64 place = address - memory->start;
    uint8_t *at = memory->bytes + place;
    u64 old = size == 8 ? *(u64 *)at : size == 4 ? *(u32 *)at : size == 2 ? *(uint16_t *)at : *at;
    value = kind == ADD   ? value + old
            : kind == AND ? value & old
            : kind == OR  ? value | old
                          : value;
    for (int i = 0; i < size && launch->finds_races; i += 1 << memory->cell_shift) {
        bool changes = (old ^ value) << (64 - 8 * size);
        check_races(memory->history + ((place + i) >> memory->cell_shift), kind,
                    warp->first_thread + lane, changes);
    }
    if (kind != READ) memcpy(at, &value, size);
    return old;
}

// A register's bits above its width may hold anything, so whatever reads them extends it first.
static inline u64 extend(u64 value, int bits, bool is_signed) {
    u64 sign = (u64)is_signed << (bits - 1);
    return ((value & UINT64_MAX >> (64 - bits)) ^ sign) - sign;
}

static void transfer(const Instruction *in, u32 mask, Kind kind, bool is_shared) {
    Lanes *r = warp->registers, sectors;
    int size = in->bits / 8, n = kind == READ ? in->n_to : in->n_from - 1, n_sectors = 0;
    FOR_EACH_LANE(lane, mask) {
        u64 address = r[in->from[0]][lane] + in->offset;
        if (is_shared) address = (u32)address;
        Memory *memory = locate(is_shared, address, n * size);
        for (int i = 0; i < n; i++) {
            u64 old =
                access(memory, address + i * size, size, kind, lane, r[in->from[1 + i]][lane]);
            if (in->n_to) r[in->to[i]][lane] = extend(old, in->bits, in->is_signed);
        }
        int seen = n_sectors;
        while (seen && sectors[seen - 1] != address / 32) seen--;
        if (!seen) sectors[n_sectors++] = address / 32;
    }
    if (!is_shared) launch->sectors += n_sectors;
}

// Matrices are 8 x 8 halfwords. Eight lanes name the rows of one, and each lane holds two cells.
static void transfer_matrices(const Instruction *in, Kind kind, bool transposed) {
    Lanes *r = warp->registers, rows;
    memcpy(rows, r[in->from[0]], sizeof rows);
    for (int matrix = 0; matrix < (kind == READ ? in->n_to : in->n_from - 1); matrix++) {
        FOR_EACH_LANE(lane, ALL_LANES) {
            u64 given = r[in->from[1 + matrix]][lane], found = 0;
            for (int half = 0; half < 2; half++) {
                int major = lane / 4, minor = lane % 4 * 2 + half;
                u64 row = (u32)(rows[8 * matrix + (transposed ? minor : major)] + in->offset);
                u64 cell = row + 2 * (transposed ? major : minor);
                Memory *memory = locate(true, row, 16);
                found |= access(memory, cell, 2, kind, lane, given >> 16 * half) << 16 * half;
            }
            if (kind == READ) r[in->to[matrix]][lane] = found;
        }
    }
}

// ---- Arithmetic

static u64 divide(u64 a, u64 b, bool is_signed) {
    if (b == 0) return UINT64_MAX; // unspecified, but no fault: masked lanes do it
    return !is_signed ? a / b : b == UINT64_MAX ? -a : (u64)((i64)a / (i64)b);
}

static u64 high_product(u64 a, u64 b, int bits, bool is_signed) {
    return is_signed ? (u64)((__int128)(i64)a * (i64)b >> bits) : (unsigned __int128)a * b >> bits;
}

static u64 shift_right(u64 a, u32 count, bool is_signed) {
    if (is_signed) return (i64)a >> (count < 63 ? count : 63);
    return count < 64 ? a >> count : 0;
}

static u64 permute_bytes(u64 pair, u64 selectors) {
    u64 result = 0;
    for (int i = 0; i < 4; i++, selectors >>= 4) {
        uint8_t byte = pair >> 8 * (selectors & 7);
        result |= (u64)(selectors & 8 ? byte / 128 * 255 : byte) << 8 * i;
    }
    return result;
}

static u64 insert_field(u64 field, u64 into, uint8_t first, uint8_t length) {
    if (length == 0 || first >= 64) return into;
    u64 mask = extend(UINT64_MAX, length < 64 ? length : 64, false) << first;
    return (into & ~mask) | (field << first & mask);
}

static int source_lane(i64 op, int lane, u64 step, u64 limits) {
    int segment = limits >> 8 & 31, bound = (lane & segment) | (limits & 31 & ~segment);
    int by = step & 31;
    if (op == OP_shfl_up) return lane - by >= bound ? lane - by : lane;
    int source = op == OP_shfl_bfly ? lane ^ by : (lane & segment) | (by & ~segment);
    return source <= bound ? source : lane;
}

// Any instruction with one result and no memory.
static void compute(const Instruction *in, u32 mask) {
    Lanes *r = warp->registers, result;
    const u64 *a = r[in->from[0]], *b = r[in->from[1]], *c = r[in->from[2]], *d = r[in->from[3]];
    const int bits = in->bits;
    const bool sign = in->is_signed;
    u64 total = 0;
#define A extend(a[l], bits, sign)
#define B extend(b[l], bits, sign)
#define LESS(x, y) (((x) ^ (u64)sign << 63) < ((y) ^ (u64)sign << 63))
#define PAIR (b[l] << 32 | (u32)a[l])
#define CLAMPED ((u32)c[l] < 32 ? (u32)c[l] : 32)
#define EACH(name, value)                                                                          \
    case OP_##name:                                                                                \
        for (int l = 0; l < 32; l++) result[l] = (value);                                          \
        break;
#define REDUCE(name, value)                                                                        \
    case OP_##name:                                                                                \
        if ((u32)b[0] != ALL_LANES) fail("a reduction over part of a warp");                       \
        for (int l = 0; l < 32; l++) total = l ? (value) : A;                                      \
        for (int l = 0; l < 32; l++) result[l] = total;                                            \
        break;
    switch (in->op) {
        EACH(mov, a[l])
        EACH(ld_param, A)
        EACH(cvt, extend(A, in->to_bits, in->to_signed))
        EACH(selp, c[l] & 1 ? a[l] : b[l])
        EACH(add, a[l] + b[l])
        EACH(sub, a[l] - b[l])
        EACH(neg, -a[l])
        EACH(abs, (i64)A < 0 ? -A : A)
        EACH(min, LESS(A, B) ? A : B)
        EACH(max, LESS(A, B) ? B : A)
        EACH(div, divide(A, B, sign))
        EACH(rem, A - divide(A, B, sign) * B)
        EACH(mul_lo, a[l] * b[l])
        EACH(mul_hi, high_product(A, B, bits, sign))
        EACH(mul_wide, A * B)
        EACH(mad_lo, a[l] * b[l] + c[l])
        EACH(mad_wide, A * B + c[l])
        EACH(and, a[l] & b[l])
        EACH(or, a[l] | b[l])
        EACH(xor, a[l] ^ b[l])
        EACH(not, ~a[l])
        EACH(shl, (u32)b[l] < 64 ? a[l] << (u32)b[l] : 0)
        EACH(shr, shift_right(A, b[l], sign))
        EACH(shf_l_wrap, PAIR << c[l] % 32 >> 32)
        EACH(shf_r_wrap, PAIR >> c[l] % 32)
        EACH(shf_l_clamp, PAIR << CLAMPED >> 32)
        EACH(shf_r_clamp, PAIR >> CLAMPED)
        EACH(popc, __builtin_popcountll(A))
        EACH(clz, A ? __builtin_clzll(A) - (64 - bits) : bits)
        EACH(bfe, c[l] % 256 ? extend(shift_right(A, b[l] % 256, sign), c[l] % 256, sign) : 0)
        EACH(bfi, insert_field(a[l], b[l], c[l], d[l]))
        EACH(prmt, permute_bytes(PAIR, c[l]))
        EACH(setp_eq, A == B)
        EACH(setp_ne, A != B)
        EACH(setp_lt, LESS(A, B))
        EACH(setp_le, !LESS(B, A))
        EACH(setp_gt, LESS(B, A))
        EACH(setp_ge, !LESS(A, B))
        EACH(shfl_up, a[source_lane(OP_shfl_up, l, b[l], c[l])])
        EACH(shfl_bfly, a[source_lane(OP_shfl_bfly, l, b[l], c[l])])
        EACH(shfl_idx, a[source_lane(OP_shfl_idx, l, b[l], c[l])])
        REDUCE(redux_add, total + A)
        REDUCE(redux_min, LESS(A, total) ? A : total)
        REDUCE(redux_max, LESS(A, total) ? total : A)
        REDUCE(redux_or, total | A)
    case OP_pack:
        for (int i = 0, part = bits / in->n_from; i < in->n_from; i++)
            for (int l = 0; l < 32; l++)
                result[l] = insert_field(r[in->from[i]][l], i ? result[l] : 0, i * part, part);
        break;
    default:
        fail("an instruction that is not implemented");
    }
    if (mask == ALL_LANES) memcpy(r[in->to[0]], result, sizeof result);
    else FOR_EACH_LANE(lane, mask) r[in->to[0]][lane] = result[lane];
}

static void execute(const Instruction *in, u32 mask) {
    Lanes *r = warp->registers;
    switch (in->op) {
    case OP_ld_global:
    case OP_ld_shared:
        transfer(in, mask, READ, in->op == OP_ld_shared);
        break;
    case OP_st_global:
    case OP_st_shared:
        transfer(in, mask, WRITE, in->op == OP_st_shared);
        break;
    case OP_atom_global_add:
    case OP_atom_global_and:
    case OP_atom_global_or:
        transfer(in, mask, ADD + (in->op - OP_atom_global_add), false);
        break;
    case OP_ldmatrix_shared:
    case OP_ldmatrix_trans_shared:
        transfer_matrices(in, READ, in->op == OP_ldmatrix_trans_shared);
        break;
    case OP_stmatrix_shared:
    case OP_stmatrix_trans_shared:
        transfer_matrices(in, WRITE, in->op == OP_stmatrix_trans_shared);
        break;
    case OP_unpack:
        for (int i = 0; i < in->n_to; i++)
            FOR_EACH_LANE(l, mask) r[in->to[i]][l] = r[in->from[0]][l] >> i * in->bits / in->n_to;
        break;
    case OP_bar_warp:
        warp->synced_at = ++now;
        break;
    case OP_bar:
    case OP_bra:
    case OP_ret:
        break;
    default:
        compute(in, mask);
    }
}

// ---- Control

// A warp issues in order, and so stalls at the first use of a value that is still on its way.
static void count(const Instruction *in, u32 mask) {
    launch->instructions++;
    if (++warp->steps > MOST_STEPS) fail("a loop that does not end");
    for (int i = -1; i < in->n_from; i++) {
        u32 ready = warp->ready[i < 0 ? in->guard : in->from[i]];
        if (ready > warp->waits) warp->waits = ready;
    }
    bool fetches = mask && (in->op == OP_ld_global ||
                            (in->op >= OP_atom_global_add && in->op <= OP_atom_global_or));
    for (int i = 0; i < in->n_to; i++) warp->ready[in->to[i]] = warp->waits + fetches;
    warp->ready[NO_GUARD] = 0;
}

// Lanes that have parted meet again, as those furthest behind go first and some steps need all.
static int choose_lanes(u32 *group) {
    int first = FINISHED;
    FOR_EACH_LANE(lane, ALL_LANES) {
        int at = warp->next[lane];
        if (at < first && launch->code[at].op < OP_bar) first = at;
    }
    bool all_wait = first == FINISHED;
    if (all_wait) first = warp->next[0];
    *group = 0;
    FOR_EACH_LANE(lane, ALL_LANES) *group |= (u32)(warp->next[lane] == first) << lane;
    if (all_wait && *group != ALL_LANES) fail("a step for a whole warp that only some lanes reach");
    return first;
}

// Runs up to a barrier, and gives the place after it.
static int run_warp(void) {
    u32 group;
    int at = choose_lanes(&group);
    while (at != FINISHED) {
        const Instruction *in = launch->code + (launch->fault_at = at);
        u32 mask = group;
        if (in->guard != NO_GUARD) {
            u32 holds = 0;
            for (int l = 0; l < 32; l++) holds |= (u32)(warp->registers[in->guard][l] & 1) << l;
            mask &= in->negated ? ~holds : holds;
        }
        if (in->op >= OP_bar && mask != ALL_LANES) fail("a guard on a step for a whole warp");
        count(in, mask);
        execute(in, mask);
        bool jumps = in->op == OP_bra || in->op == OP_ret;
        if (group == ALL_LANES && !jumps && in->op != OP_bar) {
            at++;
            continue;
        }
        int target = in->op == OP_bra ? in->offset : FINISHED;
        FOR_EACH_LANE(l, group) warp->next[l] = jumps && mask >> l & 1 ? target : at + 1;
        if (in->op == OP_bar) return at + 1;
        at = choose_lanes(&group);
    }
    return FINISHED;
}

static void run_program(i64 program) {
    Warp *end = warps + launch->n_warps;
    memset(shared.bytes, 0xA5, shared.size);
    if (launch->finds_races) memset(shared.history, 0, shared.size * sizeof(History));
    for (warp = warps; warp < end; warp++) {
        *warp = (Warp){warp->registers, warp->ready, .first_thread = 32 * (warp - warps)};
        memset(warp->ready, 0, launch->n_registers * sizeof(u32));
        FOR_EACH_LANE(lane, ALL_LANES) {
            warp->registers[THREAD][lane] = warp->first_thread + lane;
            warp->registers[LANE][lane] = lane;
            warp->registers[PROGRAM][lane] = program;
            warp->registers[N_PROGRAMS][lane] = launch->n_programs;
        }
    }
    program_began = ++now;
    u32 waits = 0;
    for (int stop = 0; stop != FINISHED;) {
        last_barrier = ++now;
        u32 before = waits;
        for (warp = warps; warp < end; warp++) {
            warp->waits = before;
            int own_stop = run_warp();
            if (warp > warps && own_stop != stop) fail("a barrier that only some warps reach");
            stop = own_stop;
            if (warp->waits > waits) waits = warp->waits;
        }
    }
    if (waits > launch->waits) launch->waits = waits;
}

static void *zeros(u64 count, u64 size) {
    void *memory = calloc(count + 1, size);
    if (!memory) abort();
    return memory;
}

static Memory watched(void *bytes, u64 start, u64 size, u64 cell) {
    History *history = zeros(launch->finds_races ? size / cell : 0, sizeof(History));
    return (Memory){bytes, start, size, __builtin_ctzll(cell), history};
}

void run(Launch *given) {
    launch = given, now = 0;
    shared = watched(zeros(launch->shared_bytes, 1), 0, launch->shared_bytes, 1);
    tensors = zeros(launch->n_tensors, sizeof(Memory));
    for (i64 i = 0; i < launch->n_tensors; i++) {
        u64 start = launch->tensors[i][0];
        tensors[i] = watched((void *)start, start, launch->tensors[i][1], launch->tensors[i][2]);
    }
    for (warp = warps; warp < warps + launch->n_warps; warp++) {
        warp->registers = zeros(launch->n_registers, sizeof(Lanes));
        warp->ready = zeros(launch->n_registers, sizeof(u32));
        for (i64 i = 0; i < launch->n_registers; i++)
            FOR_EACH_LANE(lane, ALL_LANES) warp->registers[i][lane] = launch->initial_values[i];
    }
    if (!setjmp(on_fault))
        for (i64 program = 0; program < launch->n_programs; program++) run_program(program);
    for (i64 i = 0; i < launch->n_warps; i++) free(warps[i].registers), free(warps[i].ready);
    for (i64 i = 0; i < launch->n_tensors; i++) free(tensors[i].history);
    free(tensors), free(shared.bytes), free(shared.history);
}
