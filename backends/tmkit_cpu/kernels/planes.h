/* Matching on many sites at once.
 *
 * A literal's plane has a bit for each of PLANE_SITES sites: whether the literal is true there.
 * A clause matches where all planes of its included literals are set, so one AND serves hundreds
 * of sites, and excluded literals cost nothing.
 */

enum { PLANE_BYTES = BYTE_LANES, PLANE_SITES = 8 * PLANE_BYTES, PLANE_WORDS = PLANE_BYTES / 8 };

typedef uint64_t plane __attribute__((vector_size(PLANE_BYTES), may_alias));
typedef uint32_t plane_slice __attribute__((may_alias)); /* 32 sites of one */

#define NO_SITES ((plane){0})
#define ALL_SITES (~NO_SITES)

static plane *take_planes(scratch *memory, int64_t n_bits) {
    return TAKE(memory, plane, MAX(2 * n_bits + 1, ROUND_UP(n_bits, 64)));
}

INLINE void add_site(plane *sites, uint64_t site) {
    (*sites)[site / 64] |= UINT64_C(1) << site % 64;
}

INLINE bool has_any_site(plane sites) { return any_bit((bytes)sites); }

INLINE int64_t count_sites(plane sites) {
    int64_t count = 0;
    for (int i = 0; i < PLANE_WORDS; i++) count += __builtin_popcountll(sites[i]);
    return count;
}

/* The site with `rank` others before it, which must exist. */
INLINE int64_t nth_site(plane sites, int64_t rank) {
    int word = 0;
    int64_t before = 0, so_far = 0;
    for (int i = 0; i < PLANE_WORDS - 1; i++) { /* with no branch to guess */
        so_far += __builtin_popcountll(sites[i]);
        word += so_far <= rank;
        before = so_far <= rank ? so_far : before;
    }
    return 64 * word + nth_bit(sites[word], rank - before);
}

/* The first `count` sites, or all if there are fewer. */
INLINE plane first_sites(uint64_t count) {
    plane word;
    for (int i = 0; i < PLANE_WORDS; i++) word[i] = i;
    const uint64_t part = (UINT64_C(1) << count % 64) - 1;
    return (plane)(word < count / 64) | ((plane)(word == count / 64) & part);
}

/* Transpose a 64 x 64 bit matrix in every lane at once, by swapping ever smaller squares. */
static void transpose(plane *rows) {
    uint64_t mask = UINT64_C(0xFFFFFFFF);
    for (int size = 32; size; size /= 2, mask ^= mask << size)
        for (int square = 0; square < 64; square += 2 * size)
            for (int i = square; i < square + size; i++) {
                plane difference = (rows[i] >> size ^ rows[i + size]) & mask;
                rows[i] ^= difference << size;
                rows[i + size] ^= difference;
            }
}

/* The planes of up to PLANE_SITES rows of `n_bits` that lie `pitch` words apart: the rows listed
 * in `rows`, or else the first ones. Their negations follow, and then a plane of all ones. */
static void plane_rows(const uint64_t *bits, int64_t pitch, const int64_t *rows, int64_t n_sites,
                       int64_t n_bits, plane *planes) {
    const int64_t n_words = CEIL_DIV(n_bits, 64);
    if (n_sites < 64) memset(planes, 0, 64 * n_words * sizeof(plane));
    /* A whole plane at a time: one row's words go 4 KB apart, and would evict each other. */
    for (int64_t i = 0; i < MIN(64, n_sites); i++) {
        const uint64_t *source[PLANE_WORDS];
        plane real;
        for (int lane = 0; lane < PLANE_WORDS; lane++) {
            const int64_t site = 64 * lane + i < n_sites ? 64 * lane + i : 0;
            source[lane] = bits + (rows ? rows[site] : site) * pitch;
            real[lane] = -(uint64_t)(64 * lane + i < n_sites);
            if (rows && site + 4 < n_sites) {
                const uint64_t *later = bits + rows[site + 4] * pitch;
                for (int64_t word = 0; word < MIN(n_words + 7, 32); word += 8)
                    __builtin_prefetch(later + MIN(word, n_words - 1));
            }
        }
        for (int64_t word = 0; word < n_words; word++) {
            plane lanes;
            for (int lane = 0; lane < PLANE_WORDS; lane++) lanes[lane] = source[lane][word];
            planes[64 * word + i] = lanes & real;
        }
    }
    for (int64_t word = 0; word < n_words; word++) transpose(planes + 64 * word);
    for (int64_t bit = 0; bit < n_bits; bit++) planes[n_bits + bit] = ~planes[bit];
    planes[2 * n_bits] = ALL_SITES;
}

/* The same for a bank's sites. Literals outside the bit set `counted` are true everywhere. */
static void build_planes(const tmkit_bank *bank, const uint64_t *bits, const int64_t *rows,
                         int64_t n_sites, const uint64_t *counted, plane *planes) {
    plane_rows(bits, bank->feature_words, rows, n_sites, bank->n_features, planes);
    for (int64_t word = 0; word < bank->literal_words; word++)
        FOR_EACH_BIT(bit, bank->real_literals[word] & ~counted[word])
            planes[64 * word + bit] = ALL_SITES;
}

/* `list` is padded to a multiple of LIST_GROUP, and counts in units of `scale` bytes. */
INLINE plane match_offsets(const plane *planes, const uint32_t *list, int64_t size,
                           const uint64_t scale) {
    plane sites[2] = {ALL_SITES, ALL_SITES};
    for (int64_t done = 0; done < size; done += LIST_GROUP)
        for (int i = 0; i < LIST_GROUP; i++)
            sites[i / 2 % 2] &= *(const plane *)((const char *)planes + list[done + i] * scale);
    return sites[0] & sites[1];
}

INLINE plane match_list(const plane *planes, const uint32_t *literals, int64_t size) {
    return match_offsets(planes, literals, size, sizeof(plane));
}

static void match_automata(const tmkit_bank *bank, const plane *planes, int64_t clause,
                           const uint64_t *counted, plane *result) {
    const uint8_t *automata = automata_of(bank, clause);
    plane sites = ALL_SITES;
    for (int64_t word = 0; word < bank->literal_words && has_any_site(sites); word++)
        FOR_EACH_BIT(bit, included_bits(bank, automata, word) & counted[word])
            sites &= planes[64 * word + bit];
    *result = sites;
}

INLINE void match_clause(const tmkit_bank *bank, const plane *planes, int64_t clause,
                         plane *result) {
    int32_t size = bank->sizes[clause];
    if (size <= bank->list_capacity) *result = match_list(planes, list_of(bank, clause), size);
    else match_automata(bank, planes, clause, bank->real_literals, result);
}
