/* The engineer's firmware for real_parts.py: up to seven integer features an axis, and a forest.
 * engineer.py writes forest.h, which has the sizes and the trees. */
#include <stdint.h>

/* A child below FIRST_LEAF is another split of the same tree. From there up it names a class. */
typedef struct {
    int16_t threshold;
    uint8_t feature, left, right;
} split;

#include "forest.h"

enum { MEAN, MIN, MAX, CHANGE, DEVIATION, CROSSINGS, CORRELATION, PER_AXIS };

static int32_t square_root(uint32_t value)
{
    uint32_t root = 0, bit = UINT32_C(1) << 30;

    while (bit > value) {
        bit >>= 2;
    }
    for (; bit; bit >>= 2) {
        const uint32_t trial = root + bit;
        root >>= 1;
        if (value >= trial) {
            value -= trial;
            root += bit;
        }
    }
    return (int32_t)root;
}

/* The loops are not inlined, so that each keeps its sums in the M0+'s eight registers. */
__attribute__((noinline)) static void mean_and_extremes(const int16_t *x, int16_t *out)
{
    int32_t sum = 0, min = x[0], max = x[0];

    for (int index = 0; index < 3 * SAMPLES; index += 3) {
        const int32_t now = x[index];
        sum += now;
        if (now < min) {
            min = now;
        } else if (now > max) {
            max = now;
        }
    }
    out[MEAN] = (int16_t)(sum / SAMPLES);
    out[MIN] = (int16_t)min;
    out[MAX] = (int16_t)max;
}

__attribute__((noinline)) static void change_and_crossings(const int16_t *x, int16_t *out)
{
    const int32_t mean = out[MEAN];
    int32_t before = x[0] - mean;
    uint32_t change = 0, crossings = 0;

    for (int index = 3; index < 3 * SAMPLES; index += 3) {
        const int32_t now = x[index] - mean;
        crossings += (uint32_t)(now ^ before) >> 31;
        change += (uint32_t)(now < before ? before - now : now - before);
        before = now;
    }
    change >>= CHANGE_SHIFT;
    out[CHANGE] = (int16_t)(change < INT16_MAX ? change : INT16_MAX);
    out[CROSSINGS] = (int16_t)crossings;
}

/* Sets the deviation of x, and returns its products with y. Sums of 12-bit counts fit. */
__attribute__((noinline)) static int32_t moments(
    const int16_t *x, const int16_t *y, int32_t y_mean, int16_t *out)
{
    const int32_t mean = out[MEAN];
    int32_t squares = 0, products = 0;

    for (int index = 0; index < 3 * SAMPLES; index += 3) {
        const int32_t now = x[index] - mean;
        squares += now * now;
        if (HAS_CORRELATION) {
            products += now * (y[index] - y_mean);
        }
    }
    out[DEVIATION] = (int16_t)square_root((uint32_t)squares);
    return products;
}

static int vote(const int16_t *features)
{
    uint8_t votes[CLASSES] = {0};
    int best = 0;

    for (int tree = 0; tree < TREES; tree++) {
        const split *const root = splits + roots[tree];
        unsigned next = 0;
        do {
            const split *const node = root + next;
            next = features[node->feature] <= node->threshold ? node->left : node->right;
        } while (next < FIRST_LEAF);
        votes[next - FIRST_LEAF]++;
    }
    for (int label = 1; label < CLASSES; label++) {
        best = votes[label] > votes[best] ? label : best;
    }
    return best;
}

/* The window holds x, y and z of each sample in turn, as the sensor's FIFO gives them. */
int classify(const int16_t *window)
{
    int16_t features[3 * PER_AXIS];
    int32_t products[3];

    for (int axis = 0; axis < 3; axis++) {
        mean_and_extremes(window + axis, features + PER_AXIS * axis);
        if (HAS_CHANGE) {
            change_and_crossings(window + axis, features + PER_AXIS * axis);
        }
    }
    for (int axis = 0; HAS_DEVIATION && axis < 3; axis++) {
        const int next = axis == 2 ? 0 : axis + 1;
        const int32_t next_mean = features[PER_AXIS * next + MEAN];
        products[axis] = moments(window + axis, window + next, next_mean, features + PER_AXIS * axis);
    }
    for (int axis = 0; HAS_CORRELATION && axis < 3; axis++) {
        const int next = axis == 2 ? 0 : axis + 1;
        int16_t *const own = features + PER_AXIS * axis;
        const int32_t scale = (int32_t)own[DEVIATION] * features[PER_AXIS * next + DEVIATION];
        own[CORRELATION] = (int16_t)(products[axis] / ((scale >> CORRELATION_BITS) + 1));
    }
    return vote(features);
}
