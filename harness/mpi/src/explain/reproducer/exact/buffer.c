static char *buffer(long bytes, int fill) {
    return (char *)memset(malloc(bytes + 512), fill, bytes + 512) + 256;
}
