/* The kernels are compiled once per instruction set, each time into tables of their own. */
#ifndef TMKIT_CPU_LEVELS_H
#define TMKIT_CPU_LEVELS_H

#include "tmkit_abi.h"

#define LEVEL_BASELINE 0
#define LEVEL_AVX2 1
#define LEVEL_AVX512 2

enum { N_KINDS = 3 }; /* standard, sparse and fuzzy */

extern const tmkit_backend tmkit_cpu_baseline[], tmkit_cpu_avx2[], tmkit_cpu_avx512[];

/* NULL if this processor cannot run the level. */
static inline const tmkit_backend *tmkit_cpu_table(int level, int kind) {
    if (kind < 0 || kind >= N_KINDS) return NULL;
#ifdef __x86_64__
    int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
               __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
    int avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                 __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    if (level == LEVEL_AVX512 && avx512) return &tmkit_cpu_avx512[kind];
    if (level == LEVEL_AVX2 && avx2) return &tmkit_cpu_avx2[kind];
#endif
    return level == LEVEL_BASELINE ? &tmkit_cpu_baseline[kind] : NULL;
}

#endif
