/* One pass over the weights for Anchored.step in anchored.py, which says what it computes.
 *
 * The operations and their order are that method's, and none is contracted or reordered, so the
 * two agree to the last bit. REAL is float or double.
 */
#include <stdint.h>
#include <tgmath.h>

void fused_step(int64_t size, const REAL *restrict gradient, REAL *restrict weights,
                REAL *restrict mean, REAL *restrict square, const REAL *restrict anchor,
                const REAL *restrict stiffness, REAL *restrict path, REAL rate, REAL epsilon) {
  const REAL beta1 = BETA1, rest1 = 1 - BETA1, beta2 = BETA2, rest2 = 1 - BETA2;
  for (int64_t i = 0; i < size; i++) {
    const REAL total = (weights[i] - anchor[i]) * stiffness[i] + gradient[i];
    mean[i] = mean[i] * beta1 + total * rest1;
    square[i] = square[i] * beta2 + total * total * rest2;
    const REAL fall = mean[i] / (sqrt(square[i]) + epsilon) * rate;
    weights[i] -= fall;
    path[i] += fall * gradient[i];
  }
}
