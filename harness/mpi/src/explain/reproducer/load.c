/* Reads the file without MPI. */
static void load(const char *name, void *into, long bytes) {
    FILE *stream = fopen(name, "rb");
    long size = fread(into, 1, bytes, stream);
    while (getc(stream) != EOF) size++;
    if (size != bytes && errors++ < 10)
        printf("rank %d: the file has %ld bytes, expected %ld\n", rank, size, bytes);
    fclose(stream);
}
