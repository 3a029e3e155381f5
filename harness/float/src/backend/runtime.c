// The functions that the C backend's output may call, one in each paragraph. A function must come
// before those that call it. One with {type} and {float} is copied for f64 and for f32.

static long long bits_of_f64(double x) { long long y; memcpy(&y, &x, sizeof y); return y; }

static int bits_of_f32(float x) { int y; memcpy(&y, &x, sizeof y); return y; }

static double bits_of_i64(long long x) { double y; memcpy(&y, &x, sizeof y); return y; }

static float bits_of_int(int x) { float y; memcpy(&y, &x, sizeof y); return y; }

__attribute__((noinline)) static double print_f64(double x) { observe(bits_of_f64(x)); return x; }

__attribute__((noinline)) static float print_f32(float x) { observe((unsigned)bits_of_f32(x)); return x; }

__attribute__((noinline)) static int print_int(int x) { observe((unsigned)x); return x; }

__attribute__((noinline)) static long long print_i64(long long x) { observe(x); return x; }

__attribute__((noinline)) static int print_bool(int x) { observe((unsigned)x); return x; }

static {float} minimum_{type}({float} x, {float} y) { return x != x || x < y || (x == y && signbit(x)) ? x : y; }

static {float} maximum_{type}({float} x, {float} y) { return x != x || x > y || (x == y && !signbit(x)) ? x : y; }

static void *copy_to_heap(const void *from, size_t size) { return memcpy(malloc(size), from, size); }
