/* The engineer's classifier for real_parts.py: up to seven integer features an axis, and emlearn's
 * forest. engineer.py writes model.h and forest.h, and puts the generated sensor loop around it. */
#include "model.h"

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

/* The window holds x, y and z of each sample in turn, as the sensor's FIFO gives them. */
static int classify(const int16_t *window)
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
    return (int)forest_predict(features, 3 * PER_AXIS);
}

void model_reset(model_state *state)
{
    state->next = state->window;
}

int model_push(model_state *state, const int16_t *sample)
{
    int16_t *const next = state->next;

    next[0] = sample[0];
    next[1] = sample[1];
    next[2] = sample[2];
    state->next = next + 3;
    if (next + 3 != state->window + 3 * SAMPLES) {
        return -1;
    }
    model_reset(state);
    return classify(state->window);
}
