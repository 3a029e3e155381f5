/* Goes before every source file of an instrumented MPI. The rank worker has the real definition;
 * this one lets the launcher and any other program link and start. */
#ifndef __ASSEMBLER__
__attribute__((weak, visibility("default"))) void __sanitizer_cov_8bit_counters_init(char *, char *);
__attribute__((weak, visibility("default"))) void __sanitizer_cov_8bit_counters_init(char *start, char *end) {
    (void)start;
    (void)end;
}
#endif
