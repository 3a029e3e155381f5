#define ARRAY(T, ...) memcpy(malloc(sizeof (T[]){__VA_ARGS__}), (T[]){__VA_ARGS__}, sizeof (T[]){__VA_ARGS__})
