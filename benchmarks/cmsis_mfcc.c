/* Keyword spotting with CMSIS-DSP's q15 MFCC and an int8 MLP. See cmsis_mfcc.py.
 *
 * Built for a Cortex-M4, it gives classify(). Built for the host, it gives the same features.
 */
#include <stddef.h>
#include <stdint.h>

/* CMSIS-DSP takes these from CMSIS-Core, which its source distribution leaves out. */
#define __ALIGNED(bytes) __attribute__((aligned(bytes)))
#define __STATIC_INLINE static inline
#define __STATIC_FORCEINLINE static inline __attribute__((always_inline))
#ifdef __arm__
#include <arm_acle.h>
#define __ASM __asm__
#define __CLZ __clz
#define __SSAT __ssat
#define __USAT __usat
#define __QADD __qadd
#define __QSUB __qsub
#define __QADD16 __qadd16
#define __QSUB16 __qsub16
#define __QASX __qasx
#define __QSAX __qsax
#define __SHADD16 __shadd16
#define __SHSUB16 __shsub16
#define __SHASX __shasx
#define __SHSAX __shsax
#define __SMUAD __smuad
#define __SMUADX __smuadx
#define __SMUSD __smusd
#define __SMUSDX __smusdx
#define __SMLAD __smlad
#define __SMLADX __smladx
#define __SMLSDX __smlsdx
#define __SMLALD __smlald
#define __PKHBT(low, high, shift) (((low) & 0xFFFFu) | ((uint32_t)(high) << (shift) & 0xFFFF0000u))
/* A freestanding build would call a function for each load of two samples. */
#define memcpy __builtin_memcpy
#define memset __builtin_memset
/* Inline the whole library, and spend no time compiling the parts that are not used. */
#define ARM_DSP_ATTRIBUTE extern inline __attribute__((always_inline, gnu_inline))
#else
static inline uint32_t __CLZ(uint32_t x) { return x ? __builtin_clz(x) : 32; }

static inline int32_t __SSAT(int32_t x, int bits) {
    int32_t max = (1 << (bits - 1)) - 1;
    return x > max ? max : x < ~max ? ~max : x;
}

/* The M4's code path rounds in its own way. Take it, with the library's C for each instruction. */
#include "dsp/none.h"
#define ARM_MATH_DSP
#endif

/* One translation unit, so that the compiler inlines and folds across the library. */
#include "BasicMathFunctions/arm_abs_q15.c"
#include "BasicMathFunctions/arm_dot_prod_q15.c"
#include "BasicMathFunctions/arm_mult_q15.c"
#include "BasicMathFunctions/arm_offset_q31.c"
#include "BasicMathFunctions/arm_scale_q15.c"
#include "BasicMathFunctions/arm_scale_q31.c"
#include "BasicMathFunctions/arm_shift_q15.c"
#include "BasicMathFunctions/arm_shift_q31.c"
#include "CommonTables/arm_common_tables.c"
#include "CommonTables/arm_const_structs.c"
#include "ComplexMathFunctions/arm_cmplx_mag_q15.c"
#include "FastMathFunctions/arm_divide_q15.c"
#include "FastMathFunctions/arm_sqrt_q31.c"
#include "FastMathFunctions/arm_vlog_q31.c"
#include "MatrixFunctions/arm_mat_vec_mult_q15.c"
#include "StatisticsFunctions/arm_absmax_q15.c"
#include "TransformFunctions/arm_bitreversal.c"
#include "TransformFunctions/arm_bitreversal2.c"
#include "TransformFunctions/arm_cfft_q15.c"
#include "TransformFunctions/arm_cfft_radix4_q15.c"
#include "TransformFunctions/arm_mfcc_q15.c"
#include "TransformFunctions/arm_rfft_q15.c"

#define BLOCK_SAMPLES 128
#define PROBES_PER_BLOCK 8
/* The gain brings the loudest block's mean step here, which leaves room for its peaks. */
#define TARGET_STEP 4096
#define GAIN_BITS 4

enum { NO_NORMALISATION, PEAK_LEVEL, CEPSTRAL_MEAN };

typedef struct {
    int32_t window_samples;
    int32_t n_frames;
    int32_t pooled_frames;
    int32_t threshold_percent;
    int32_t normalisation;
} Settings;

typedef struct {
    int32_t start;
    int32_t length;
    int32_t gain;
} Word;

/* Find the stretch that is loud enough, from a few steps between samples in each block. */
__STATIC_FORCEINLINE Word find_word(const Settings *settings, const q15_t *clip) {
    int n_blocks = settings->window_samples / BLOCK_SAMPLES;
    int32_t levels[n_blocks];
    int32_t peak = 1;
    for (int block = 0; block < n_blocks; block++) {
        int32_t level = 0;
        for (int i = 0; i < BLOCK_SAMPLES; i += BLOCK_SAMPLES / PROBES_PER_BLOCK) {
            level += __builtin_abs(clip[i + 1] - clip[i]);
        }
        clip += BLOCK_SAMPLES;
        levels[block] = level;
        if (level > peak) peak = level;
    }
    int32_t threshold = peak * settings->threshold_percent / 100;
    int first = 0;
    int last = n_blocks - 1;
    while (levels[first] < threshold) first++;
    while (levels[last] < threshold) last--;
    return (Word){
        .start = first * BLOCK_SAMPLES,
        .length = (last + 1 - first) * BLOCK_SAMPLES,
        .gain = __SSAT((TARGET_STEP * PROBES_PER_BLOCK << GAIN_BITS) / peak, 16),
    };
}

/* Copy a frame with pre-emphasis and gain: arm_mfcc_q15 rounds a quiet frame's bands to zero. */
__STATIC_FORCEINLINE void copy_frame(const q15_t *from, q15_t *to, int length, int32_t gain) {
    int32_t gains = __PKHBT(gain, gain, 16);
#pragma GCC unroll 16
    for (int i = 0; i < length; i++) {
        to[i] = __SSAT((int32_t)__SMUSD(read_q15x2(from + i), gains) >> GAIN_BITS, 16);
    }
}

__STATIC_FORCEINLINE void normalise(int kind, int32_t *features, int n_rows, int n_columns) {
    if (kind == PEAK_LEVEL) {
        int32_t peak = INT32_MIN;
        for (int row = 0; row < n_rows; row++) {
            if (features[row * n_columns] > peak) peak = features[row * n_columns];
        }
        for (int row = 0; row < n_rows; row++) features[row * n_columns] -= peak;
    }
    if (kind == CEPSTRAL_MEAN) {
        for (int column = 0; column < n_columns; column++) {
            int32_t sum = 0;
            for (int row = 0; row < n_rows; row++) sum += features[row * n_columns + column];
            int32_t mean = sum / n_rows;
            for (int row = 0; row < n_rows; row++) features[row * n_columns + column] -= mean;
        }
    }
}

/* Write the coefficients of frames that are spread evenly over the word. */
__STATIC_FORCEINLINE void extract(
    const Settings *settings, const arm_mfcc_instance_q15 *mfcc, const q15_t *clip,
    int32_t *features
) {
    int length = mfcc->fftLen;
    int n_columns = mfcc->nbDctOutputs;
    int last_start = settings->window_samples - length - 1;
    q15_t frame[length] __ALIGNED(4);
    q31_t spectrum[length + 2];
    q15_t coefficients[n_columns];
    Word word = find_word(settings, clip);
    for (int index = 0; index < settings->n_frames; index++) {
        int centre = word.start + word.length * (2 * index + 1) / (2 * settings->n_frames);
        int start = centre - length / 2;
        if (start < 0) start = 0;
        if (start > last_start) start = last_start;
        copy_frame(clip + start, frame, length, word.gain);
        arm_mfcc_q15(mfcc, frame, coefficients, spectrum);
        int32_t *row = features + index / settings->pooled_frames * n_columns;
        int starts_row = index % settings->pooled_frames == 0;
        for (int i = 0; i < n_columns; i++) row[i] = coefficients[i] + (starts_row ? 0 : row[i]);
    }
    int n_rows = settings->n_frames / settings->pooled_frames;
    normalise(settings->normalisation, features, n_rows, n_columns);
}

#ifdef __arm__
#include "model.h"

#define ROWS_AT_ONCE 4

/* CMSIS-NN's inner loop, with the inputs widened once and the weights in the order of use. */
__STATIC_FORCEINLINE void dense(
    const int16_t *inputs, int n_inputs, const int8_t *weights, const int32_t *bias,
    int32_t *outputs, int n_outputs
) {
#pragma clang loop unroll(disable)
    for (int output = 0; output < n_outputs; output += ROWS_AT_ONCE) {
        int32_t sums[ROWS_AT_ONCE];
        for (int row = 0; row < ROWS_AT_ONCE; row++) sums[row] = bias[output + row];
#pragma clang loop unroll_count(4)
        for (int i = 0; i < n_inputs; i += 4) {
            int32_t first_pair = read_q15x2(inputs + i);
            int32_t second_pair = read_q15x2(inputs + i + 2);
            for (int row = 0; row < ROWS_AT_ONCE; row++) {
                int32_t four = read_q7x4_ia(&weights);
                sums[row] = __smlad(__sxtb16(four), first_pair, sums[row]);
                sums[row] = __smlad(__sxtb16(__ror(four, 8)), second_pair, sums[row]);
            }
            /* Or the compiler keeps all the inputs at once, by copying them to the stack. */
            __asm__ volatile("" ::: "memory");
        }
        for (int row = 0; row < ROWS_AT_ONCE; row++) outputs[output + row] = sums[row];
    }
}

/* The caller owns the scores, which have room for N_OUTPUTS. */
int classify(const q15_t *clip, int32_t *scores) {
    static int16_t inputs[N_INPUTS] __ALIGNED(4);
    int32_t features[N_FEATURES];
    int32_t sums[N_HIDDEN];
    int16_t hidden[N_HIDDEN] __ALIGNED(4);
    extract(&settings, &mfcc, clip, features);
    for (int i = 0; i < N_FEATURES; i++) {
        inputs[i] = __ssat((features[i] - input_means[i]) * input_scales[i] >> INPUT_SHIFT, 8);
    }
    dense(inputs, N_INPUTS, hidden_weights, hidden_bias, sums, N_HIDDEN);
    for (int i = 0; i < N_HIDDEN; i++) {
        hidden[i] = __usat((int64_t)sums[i] * hidden_scales[i] >> 32, 8);
    }
    dense(hidden, N_HIDDEN, output_weights, output_bias, scores, N_OUTPUTS);
    int best = 0;
    for (int i = 1; i < N_CLASSES; i++) {
        if (scores[i] > scores[best]) best = i;
    }
    return best;
}
#else
#include "TransformFunctions/arm_mfcc_init_q15.c"
#include "TransformFunctions/arm_rfft_init_q15.c"

void extract_all(
    const Settings *settings, int frame_samples, int n_bands, int n_coefficients, const q15_t *dct,
    const uint32_t *band_starts, const uint32_t *band_lengths, const q15_t *band_weights,
    const q15_t *taper, const q15_t *clips, int n_clips, int32_t *features
) {
    arm_mfcc_instance_q15 mfcc;
    arm_mfcc_init_q15(
        &mfcc, frame_samples, n_bands, n_coefficients, dct, band_starts, band_lengths, band_weights,
        taper
    );
    for (int clip = 0; clip < n_clips; clip++) {
        extract(settings, &mfcc, clips, features);
        clips += settings->window_samples;
        features += settings->n_frames / settings->pooled_frames * n_coefficients;
    }
}
#endif
