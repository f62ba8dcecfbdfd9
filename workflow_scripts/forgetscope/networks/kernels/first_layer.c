/* The products of SparseFirstLayer in first_layer.py, for layers of UNITS units.
 *
 * Image i's non-zero pixels are columns[k] and values[k], for k from starts[i] to starts[i + 1].
 * Weights and gradients are laid out as (model, pixel, unit); outputs and deltas as
 * (model, unit, image).
 */
#include <stdint.h>
#include <string.h>

#include "fused.h"

/* A pixel's units are covered by whole vectors, of which the last may overlap the one before. */
enum { LANES = UNITS < 8 ? 1 : 8, VECTORS = (UNITS + LANES - 1) / LANES };
typedef REAL Vector __attribute__((vector_size(LANES * sizeof(REAL)), aligned(sizeof(REAL))));
#define FIRST_UNIT(v) ((v) < VECTORS - 1 ? (v) * LANES : UNITS - LANES)
#define AT(row, v) (*(Vector *)((row) + FIRST_UNIT(v)))
#define EACH_VECTOR _Pragma("GCC unroll 32") for (int v = 0; v < VECTORS; v++)
#define EACH_PIXEL for (int32_t k = starts[rows[i]], end = starts[rows[i] + 1]; k < end; k++)

#define BATCH                                                                        \
  const int32_t *starts, const int32_t *columns, const REAL *values, int64_t models, \
      int64_t pixels, const int64_t *rows, int64_t images

void multiply(BATCH, const REAL *restrict weights, REAL *restrict outputs) {
  for (int64_t m = 0; m < models; m++, weights += pixels * UNITS, outputs += UNITS * images)
    for (int64_t i = 0; i < images; i++) {
      Vector sums[VECTORS] = {0};
      EACH_PIXEL {
        const REAL value = values[k], *row = weights + (int64_t)columns[k] * UNITS;
        EACH_VECTOR sums[v] += value * AT(row, v);
      }
      REAL output[UNITS];
      EACH_VECTOR AT(output, v) = sums[v];
      for (int u = 0; u < UNITS; u++) outputs[u * images + i] = output[u];
    }
}

void differentiate(BATCH, const REAL *restrict deltas, REAL *restrict gradients) {
  for (int64_t m = 0; m < models; m++, gradients += pixels * UNITS, deltas += UNITS * images) {
    memset(gradients, 0, pixels * UNITS * sizeof(REAL));
    for (int64_t i = 0; i < images; i++) {
      REAL delta[UNITS];
      for (int u = 0; u < UNITS; u++) delta[u] = deltas[u * images + i];
      EACH_PIXEL {
        REAL value = values[k], *row = gradients + (int64_t)columns[k] * UNITS;
        /* Read first, so that the units in the overlap are not added to twice. */
        const Vector last = AT(row, VECTORS - 1);
        EACH_VECTOR AT(row, v) = (v < VECTORS - 1 ? AT(row, v) : last) + value * AT(delta, v);
      }
    }
  }
}
