// On gcc-12.2.0 (gcc -O1): prints -0.0, not 0.0
// Exits 0 where the compiler is right.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 1 };
static const struct { unsigned long long bits, mask; } expected[] = {
  {0x0, 0xffffffffffffffff}, /* 0.0 */
};
static int printed, wrong;
static void observe(unsigned long long bits) {
  int n = printed++;
  if (n < COUNT && (bits & expected[n].mask) == expected[n].bits) return;
  wrong = 1;
  if (n < COUNT) printf("value %d has bits %#llx, not %#llx\n", n, bits, expected[n].bits);
}
static long long bits_of_f64(double x) { long long y; memcpy(&y, &x, sizeof y); return y; }
__attribute__((noinline)) static double print_f64(double x) { observe(bits_of_f64(x)); return x; }

__attribute__((noinline)) void program0(void) {
  volatile int input1 = 0;
  print_f64((0.0 - (double)input1));
}

int main(void) {
  program0();
  return wrong || printed != COUNT;
}
