/* All kernels for one LEVEL, and their TABLES. */
#ifndef TMKIT_CPU_TABLE_H
#define TMKIT_CPU_TABLE_H

/* System headers come first, so that TARGET applies to the kernels alone. */
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "base/common.h"
#include "base/levels.h"
#include "threads/clock.h"

/* A pragma, not a compiler flag, so that one command line builds every level. */
#define PRAGMA_TEXT(text) _Pragma(#text)
#define PRAGMA(text) PRAGMA_TEXT(text)
#if defined(TARGET) && defined(__clang__)
PRAGMA(clang attribute push(__attribute__((target(TARGET))), apply_to = function))
#elif defined(TARGET)
PRAGMA(GCC target(TARGET))
#endif

#include "fuzzy/bank.h"
#include "fuzzy/learn.h"
#include "fuzzy/outputs.h"
#include "fuzzy/predict.h"
#include "fuzzy/primitives.h"
#include "learning/policy.h"
#include "sparse/bank.h"
#include "sparse/learn.h"
#include "sparse/predict.h"
#include "sparse/primitives.h"
#include "standard/bank.h"
#include "standard/learn.h"
#include "standard/predict.h"
#include "standard/primitives.h"

#if defined(TARGET) && defined(__clang__)
#pragma clang attribute pop
#endif

#define VERSIONS sizeof(tmkit_backend), TMKIT_ABI_VERSION, TMKIT_DRAW_SCHEME

const tmkit_backend TABLES[N_KINDS] = {
    {VERSIONS, create_bank, destroy_bank, import_state, export_state, evaluate, apply, learn_span,
     predict_span, .learn_shard = learn_span, .abilities = LESSON_ABILITIES | STANDARD_ABILITIES,
     .outputs_span = outputs_span},
    {VERSIONS, create_sparse, destroy_sparse, import_sparse, export_sparse, evaluate_sparse,
     apply_sparse, learn_sparse_span, predict_sparse_span, .kind = "sparse", .reads_sparse = true,
     .learn_shard = learn_sparse_span, .abilities = LESSON_ABILITIES | SPARSE_ABILITIES,
     .outputs_span = sparse_outputs_span},
    {VERSIONS, create_fuzzy, destroy_fuzzy, import_fuzzy, export_fuzzy, evaluate_fuzzy, apply_fuzzy,
     learn_fuzzy_span, predict_fuzzy_span, .kind = "fuzzy", .learn_shard = learn_fuzzy_span,
     .abilities = LESSON_ABILITIES | FUZZY_ABILITIES, .outputs_span = fuzzy_outputs_span},
};

#endif
