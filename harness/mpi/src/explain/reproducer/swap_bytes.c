/* Between this machine's order of bytes and that of external32. */
static void swap_bytes(void *values, long bytes, int width) {
    for (char *value = values; value < (char *)values + bytes; value += width)
        for (char *low = value, *high = value + width - 1; low < high; low++, high--) {
            char byte = *low;
            *low = *high, *high = byte;
        }
}
