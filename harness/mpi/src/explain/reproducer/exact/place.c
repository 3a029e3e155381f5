/* Where a byte of data lies. A map is a size, an extent, then pairs of an offset and a length. */
static char *place(char *at, long byte, const long *map) {
    if (!map) return at + byte;
    at += byte / map[0] * map[1];
    for (byte %= map[0], map += 2; byte >= map[1]; map += 2) byte -= map[1];
    return at + map[0] + byte;
}
