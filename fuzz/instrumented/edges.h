/* Goes before every source file of an instrumented MPI. The rank worker has the real definition;
 * this one lets the launcher and any other program link and start. */
#ifndef __ASSEMBLER__
__attribute__((weak, visibility("default"))) void __sanitizer_cov_8bit_counters_init(char *, char *);
__attribute__((weak, visibility("default"))) void __sanitizer_cov_8bit_counters_init(char *start, char *end) {
    (void)start;
    (void)end;
}

/* Open MPI's mpicc and launcher leak, which AddressSanitizer would turn into a failure. */
__attribute__((weak, visibility("default"))) const char *__lsan_default_options(void);
__attribute__((weak, visibility("default"), no_sanitize("coverage"))) const char *__lsan_default_options(void) {
    return "detect_leaks=0";
}
#endif
