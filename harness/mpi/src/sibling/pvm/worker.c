/* PVM as the worker's runtime. A task's rank is its instance number in the group of all tasks. */
#include <pvm3.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern char *pvm_errlist[];
extern int pvm_nerr;

static int *tids;

const char *layerfuzz_version(void) {
    static char version[64];
    snprintf(version, sizeof version, "PVM %s", pvm_version());
    return version;
}

const char *layerfuzz_error(int code, bool *is_refusal) {
    *is_refusal = code == PvmNoMem || code == PvmOutOfRes || code == PvmNotImpl;
    if (code >= 0) return NULL;
    return code > -pvm_nerr ? pvm_errlist[-code] : "an unknown code";
}

static int started(int code) {
    if (code >= 0) return code;
    fprintf(stderr, "PVM does not start: %s\n", layerfuzz_error(code, &(bool){false}));
    exit(1);
}

void *layerfuzz_start(int *rank, int *size, size_t symmetric_bytes) {
    (void)symmetric_bytes;
    const char *transport = getenv("LAYERFUZZ_TRANSPORT");
    if (transport && !strcmp(transport, "direct")) started(pvm_setopt(PvmRoute, PvmRouteDirect));
    *size = atoi(getenv("LAYERFUZZ_RANKS"));
    *rank = started(pvm_joingroup("world"));
    started(pvm_barrier("world", *size));
    tids = calloc(*size, sizeof *tids);
    for (int i = 0; i < *size; i++) tids[i] = started(pvm_gettid("world", i));
    return NULL;
}

/* A peer that asks for a direct route waits for this task's answer. */
void layerfuzz_progress(void) { pvm_probe(-1, -1); }

#define CONSTANT(macro) if (!strcmp(name, #macro)) { *value = (intptr_t)(macro); return 1; }

int layerfuzz_constant(const char *name, intptr_t *value) {
    CONSTANT(NULL) CONSTANT(PvmDataDefault) CONSTANT(PvmDataRaw) CONSTANT(PvmDataInPlace)
    CONSTANT(PvmSum) CONSTANT(PvmProduct) CONSTANT(PvmMin) CONSTANT(PvmMax)
    CONSTANT(PVM_BYTE) CONSTANT(PVM_SHORT) CONSTANT(PVM_INT) CONSTANT(PVM_LONG)
    CONSTANT(PVM_USHORT) CONSTANT(PVM_UINT) CONSTANT(PVM_ULONG)
    CONSTANT(PVM_FLOAT) CONSTANT(PVM_DOUBLE) CONSTANT(PVM_CPLX) CONSTANT(PVM_DCPLX)
    int rank;
    if (sscanf(name, "tids[%d]", &rank) != 1) return 0;
    *value = tids[rank];
    return 1;
}
