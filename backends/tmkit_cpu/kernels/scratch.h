/* Aligned memory that is allocated piece by piece, checked once and freed together. */

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20, MAX_PIECES = 48 };

#ifdef __SANITIZE_ADDRESS__ /* padding would hide an overrun of up to a cache line */
#define PIECE_SIZE(size) ((size_t)(size))
#else
#define PIECE_SIZE(size) ROUND_UP((size_t)(size) + 1, CACHE_LINE)
#endif

typedef struct {
    void *pieces[MAX_PIECES];
    int n_pieces;
    bool failed;
} scratch;

static void *take_bytes(scratch *memory, int64_t count, int64_t each) {
    int64_t size;
    void *piece = NULL;
    if (memory->n_pieces == MAX_PIECES || __builtin_mul_overflow(count, each, &size) ||
        posix_memalign(&piece, size >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE, PIECE_SIZE(size))) {
        memory->failed = true;
        return NULL;
    }
#ifdef MADV_HUGEPAGE
    /* Feedback jumps between clauses, and on small pages nearly every jump misses the TLB. */
    if (size >= HUGE_PAGE) madvise(piece, size, MADV_HUGEPAGE);
#endif
    return memory->pieces[memory->n_pieces++] = piece;
}

#define TAKE(memory, type, count) ((type *)take_bytes(memory, count, sizeof(type)))

static void release(scratch *memory) {
    while (memory->n_pieces) free(memory->pieces[--memory->n_pieces]);
}
