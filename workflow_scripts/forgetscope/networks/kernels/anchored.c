/* Anchored.step of anchored.py in one pass: the same operations in the same order. */
#include <stdint.h>
#include <tgmath.h>

void step(const REAL *restrict gradient, REAL *restrict weights, REAL *restrict mean,
          REAL *restrict square, const REAL *restrict anchor, const REAL *restrict stiffness,
          REAL *restrict path, int64_t size, double rate, double epsilon) {
  const REAL beta1 = BETA1, rest1 = 1 - BETA1, beta2 = BETA2, rest2 = 1 - BETA2;
  for (int64_t i = 0; i < size; i++) {
    const REAL total = (weights[i] - anchor[i]) * stiffness[i] + gradient[i];
    mean[i] = mean[i] * beta1 + total * rest1;
    square[i] = square[i] * beta2 + total * total * rest2;
    const REAL fall = mean[i] / (sqrt(square[i]) + (REAL)epsilon) * (REAL)rate;
    weights[i] -= fall;
    path[i] += fall * gradient[i];
  }
}
