/* All kernels for one LEVEL, and their TABLES. Each header builds on those before it. */

/* System headers come first, so that TARGET applies to the kernels alone. */
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "clock.h"
#include "levels.h"
#include "threads.h"
#include "workers.h"

/* A pragma, not a compiler flag, so that one command line builds every level. */
#define PRAGMA_TEXT(text) _Pragma(#text)
#define PRAGMA(text) PRAGMA_TEXT(text)
#if defined(TARGET) && defined(__clang__)
PRAGMA(clang attribute push(__attribute__((target(TARGET))), apply_to = function))
#elif defined(TARGET)
PRAGMA(GCC target(TARGET))
#endif

#include "simd.h"
#include "scratch.h"
#include "pieces.h"
#include "bitfields.h"
#include "bank.h"
#include "planes.h"
#include "narrow.h"
#include "moves.h"
#include "backlog.h"
#include "primitives.h"
#include "window.h"
#include "pattern.h"
#include "images.h"
#include "slices.h"
#include "picker.h"
#include "patches.h"
#include "conv.h"
#include "graph.h"
#include "sites.h"
#include "learning/policy.h"
#include "learning/team.h"
#include "learning/gathering.h"
#include "learning/learner.h"
#include "learning/lessons.h"
#include "learning/span.h"
#include "learning/sharing.h"
#include "standard/learner.h"
#include "standard/rows.h"
#include "standard/small_images.h"
#include "standard/one_by_one.h"
#include "standard/tiny.h"
#include "learn.h"
#include "voters.h"
#include "tally.h"
#include "tiles.h"
#include "literal_filter.h"
#include "few_rows.h"
#include "predict.h"

#include "kinds.h"
#include "sparse/bank.h"
#include "sparse/index.h"
#include "sparse/active.h"
#include "sparse/moves.h"
#include "sparse/primitives.h"
#include "sparse/learn.h"
#include "sparse/predict.h"
#include "fuzzy/bank.h"
#include "fuzzy/misses.h"
#include "fuzzy/moves.h"
#include "fuzzy/primitives.h"
#include "fuzzy/learn.h"
#include "fuzzy/predict.h"

#if defined(TARGET) && defined(__clang__)
#pragma clang attribute pop
#endif

#define VERSIONS sizeof(tmkit_backend), TMKIT_ABI_VERSION, TMKIT_DRAW_SCHEME

const tmkit_backend TABLES[N_KINDS] = {
    {VERSIONS, create_bank, destroy_bank, import_state, export_state, evaluate, apply, learn_span,
     predict_span, .learn_shard = learn_span},
    {VERSIONS, create_sparse, destroy_sparse, import_sparse, export_sparse, evaluate_sparse,
     apply_sparse, learn_sparse_span, predict_sparse_span, .kind = "sparse", .reads_sparse = true,
     .learn_shard = learn_sparse_span},
    {VERSIONS, create_fuzzy, destroy_fuzzy, import_fuzzy, export_fuzzy, evaluate_fuzzy, apply_fuzzy,
     learn_fuzzy_span, predict_fuzzy_span, .kind = "fuzzy", .learn_shard = learn_fuzzy_span},
};
