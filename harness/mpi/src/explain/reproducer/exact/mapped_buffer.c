/* New pages, in the place of the old ones if given, with 256 spare bytes on each side. */
static char *buffer(char *old, long bytes, int fill) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    if (old) munmap(old -= 256, bytes + 512);
    char *at = old ? old : (char *)mmap(0, bytes + (1 << 18), PROT_NONE, flags, -1, 0) + (1 << 16);
    at = mmap(at, bytes + 512, PROT_READ | PROT_WRITE, flags | MAP_FIXED, -1, 0);
    return (char *)memset(at, fill, bytes + 512) + 256;
}
