static void untouched(char *at, long bytes, int fill) {
    for (long i = -256; i < bytes + 256; i++)
        if (at[i] != (char)fill && errors++ < 10)
            printf("rank %d: byte %ld is no data, but was written\n", rank, i);
}
