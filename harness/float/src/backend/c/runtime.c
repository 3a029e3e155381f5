// The functions that the C backend's output may call, one in each paragraph. A function must come
// before those that call it. One with {type} and {float} is copied for each float.

static long long bits_of_f64(double x) { long long y; memcpy(&y, &x, sizeof y); return y; }

static int bits_of_f32(float x) { int y; memcpy(&y, &x, sizeof y); return y; }

static short bits_of_f16(_Float16 x) { short y; memcpy(&y, &x, sizeof y); return y; }

static __int128 bits_of_f80(long double x) { __int128 y = 0; memcpy(&y, &x, 10); return y; }

static __int128 bits_of_f128(f128 x) { __int128 y; memcpy(&y, &x, sizeof y); return y; }

static _Float16 bits_of_i16(short x) { _Float16 y; memcpy(&y, &x, sizeof y); return y; }

static f128 bits_of_i128(__int128 x) { f128 y; memcpy(&y, &x, sizeof y); return y; }

static double bits_of_i64(long long x) { double y; memcpy(&y, &x, sizeof y); return y; }

static float bits_of_int(int x) { float y; memcpy(&y, &x, sizeof y); return y; }

__attribute__((noinline)) static double print_f64(double x) { observe(bits_of_f64(x)); return x; }

__attribute__((noinline)) static float print_f32(float x) { observe((unsigned)bits_of_f32(x)); return x; }

__attribute__((noinline)) static _Float16 print_f16(_Float16 x) { observe((unsigned short)bits_of_f16(x)); return x; }

__attribute__((noinline)) static long double print_f80(long double x) { observe_wide(bits_of_f80(x)); return x; }

__attribute__((noinline)) static f128 print_f128(f128 x) { observe_wide(bits_of_f128(x)); return x; }

__attribute__((noinline)) static int print_i8(int x) { observe((unsigned char)x); return x; }

__attribute__((noinline)) static int print_i16(int x) { observe((unsigned short)x); return x; }

__attribute__((noinline)) static __int128 print_i128(__int128 x) { observe_wide(x); return x; }

__attribute__((noinline)) static int print_int(int x) { observe((unsigned)x); return x; }

__attribute__((noinline)) static long long print_i64(long long x) { observe(x); return x; }

__attribute__((noinline)) static int print_bool(int x) { observe((unsigned)x); return x; }

static {float} minimum_{type}({float} x, {float} y) { return x != x || x < y || (x == y && signbit({narrow}x)) ? x : y; }

static {float} maximum_{type}({float} x, {float} y) { return x != x || x > y || (x == y && !signbit({narrow}x)) ? x : y; }

static {float} pmin_{type}({float} x, {float} y) { return y < x ? y : x; }

static {float} pmax_{type}({float} x, {float} y) { return x < y ? y : x; }

static int clamp_{type}_to_int({float} x) { return x != x ? 0 : x < -0x1p31f ? -2147483647 - 1 : x >= 0x1p31f ? 2147483647 : (int)x; }

static long long clamp_{type}_to_i64({float} x) { return x != x ? 0 : x < -0x1p63f ? -9223372036854775807LL - 1 : x >= 0x1p63f ? 9223372036854775807LL : (long long)x; }

static int clamp_{type}_to_unsigned_int({float} x) { return !(x > 0) ? 0 : x >= 0x1p32f ? ~0U : (unsigned)x; }

static long long clamp_{type}_to_unsigned_i64({float} x) { return !(x > 0) ? 0 : x >= 0x1p64f ? ~0ULL : (unsigned long long)x; }

// The alignment is that of the widest vector.
static void *copy_to_heap(const void *from, size_t size) { return memcpy((void *)(((size_t)malloc(size + 31) + 31) / 32 * 32), from, size); }

// No machine has pages of more than 65536 bytes.
static void *at_end_of_memory(const void *from, size_t size) {
  char *end = (char *)(((size_t)malloc(4 * 65536) / 65536 + 2) * 65536);
  mprotect(end, 65536, PROT_NONE);
  return memcpy(end - size, from, size);
}
