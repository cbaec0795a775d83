/* The patches of an image that fits one word, each as a word of features. */
#ifndef TMKIT_CPU_SITES_WORD_PATCHES_H
#define TMKIT_CPU_SITES_WORD_PATCHES_H

#include "base/simd.h"
#include "sites/window.h"

typedef struct {
    int64_t count;
    uint64_t masks[64], position_bits[64]; /* by patch: its bits of the image, and its own */
} word_patches;

static void find_word_patches(word_patches *p, const tmkit_window *w) {
    p->count = volume(w->grid);
    for (uint32_t patch = 0; patch < p->count; patch++) {
        uint64_t image = 0, features;
        cut_patch(w, &image, patch, &p->position_bits[patch]);
        p->masks[patch] = 0;
        for (int64_t bit = 0; bit < image_bits(w); bit++) {
            image = UINT64_C(1) << bit;
            cut_patch(w, &image, patch, &features);
            if (features != p->position_bits[patch]) p->masks[patch] |= image;
        }
    }
}

INLINE uint64_t word_patch(const word_patches *p, uint64_t image, int64_t patch) {
    return gather_bits(image, p->masks[patch]) | p->position_bits[patch];
}

#endif
