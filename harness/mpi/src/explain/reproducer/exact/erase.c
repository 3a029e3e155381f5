/* Puts the fill back where data belongs, so that only stray writes remain. */
static void erase(char *at, long bytes, const long *map, int fill) {
    while (bytes--) *place(at, bytes, map) = fill;
}
