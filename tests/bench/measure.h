/* Each program that run.js measures times itself, and prints one line of JSON. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static inline double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Not getrusage, whose figure starts from that of the parent. 0 where it is unknown. */
static inline long peak_kilobytes(void) {
    long peak = 0;
#ifdef __linux__
    FILE *status = fopen("/proc/self/status", "r");
    if (status == NULL)
        return 0;
    for (char line[256]; fgets(line, sizeof line, status) != NULL;)
        if (strncmp(line, "VmHWM:", 6) == 0)
            peak = strtol(line + 6, NULL, 10);
    fclose(status);
#endif
    return peak;
}

static inline void report(double elapsed) {
    printf("{\"seconds\": %.9f, \"kilobytes\": %ld}\n", elapsed, peak_kilobytes());
}

#endif
