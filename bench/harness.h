/* Timing, test data and the command line, common to the three programs. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>

/* Each program supplies these, and LAUNCH(kernel, grid, arguments...). */
static void dev_init(void), dev_sync(void), dev_free(void *d);
static void *dev_alloc(size_t bytes);
static void dev_write(void *d, const void *h, size_t bytes),
    dev_read(void *h, void *d, size_t bytes);

#ifndef __CUDACC__
typedef struct {
    float x, y, z, w;
} float4;
#endif
typedef struct {
    const char *name;
    int (*run)(void);
} Workload;
typedef struct {
    unsigned blocks_x, blocks_y, threads_x, threads_y;
} Grid;

static inline int cdiv(int a, int b) {
    return (a + b - 1) / b;
}
static inline Grid grid2(unsigned bx, unsigned by, unsigned tx, unsigned ty) {
    Grid g = {bx, by, tx, ty};
    return g;
}
static inline Grid grid1(unsigned blocks, unsigned threads) {
    return grid2(blocks, 1, threads, 1);
}

static int size_class = 1, verbose;
#define SIZE(tiny, cpu, gpu) (size_class == 0 ? (tiny) : size_class == 1 ? (cpu) : (gpu))

/* Timing. REPEAT { untimed reset; TIMED(passes) LAUNCH(...); } makes one warm-up and REPS
 * repetitions. */
enum { REPS = 5, RUNS = REPS + 1 };
static int rep;
static double rep_ms[RUNS];
static double now_ms(void) {
    struct timespec t;
    clock_gettime(getenv("BENCH_CPU_TIME") ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e3 + t.tv_nsec * 1e-6;
}
static int start(void) {
    dev_sync();
    rep_ms[rep] = now_ms();
    return 0;
}
static int stop(void) {
    dev_sync();
    rep_ms[rep] = now_ms() - rep_ms[rep];
    return 0;
}

/* Programs that name one file in BENCH_TURNS prepare their data at once, and are timed alone. */
static FILE *turns;
static int turn_depth;
static int begin_turn(int how) {
    if (turns && turn_depth++ == 0) flock(fileno(turns), how);
    return 0;
}
static int end_turn(void) {
    if (turns && --turn_depth == 0) flock(fileno(turns), LOCK_UN);
    return 0;
}
#define REPEAT for (rep = begin_turn(LOCK_EX); rep < RUNS || end_turn(); rep++)
#define UNTIMED(call) (begin_turn(LOCK_SH), call, end_turn())
#define TIMED(passes) for (int pass = start(); pass < (passes) || stop(); pass++)

/* Memory, all of it released when the workload ends. */
static void *host_blocks[16], *dev_blocks[16];
static int host_count, dev_count;
static void *need(void *p) {
    if (!p) fputs("out of memory\n", stderr), exit(2);
    return p;
}
static void *host_new(size_t bytes) {
    return host_blocks[host_count++] = need(calloc(bytes + 1, 1));
}
static void *dev_new(size_t bytes) {
    UNTIMED(dev_blocks[dev_count] = dev_alloc(bytes));
    return dev_blocks[dev_count++];
}
static void *upload(const void *h, size_t bytes) {
    void *d = dev_new(bytes);
    UNTIMED(dev_write(d, h, bytes));
    return d;
}
static void *download(void *d, size_t bytes) {
    void *h = host_new(bytes);
    UNTIMED(dev_read(h, d, bytes));
    return h;
}
#define HOST(T, n) ((T *)host_new(sizeof(T) * (n)))
#define DEVICE(T, n) ((T *)dev_new(sizeof(T) * (n)))
#define UPLOAD(T, h, n) ((T *)upload(h, sizeof(T) * (n)))
#define DOWNLOAD(T, d, n) ((T *)download(d, sizeof(T) * (n)))

/* Pseudo-random data, the same in every program. */
static uint64_t seed;
static inline unsigned random32(void) {
    return (seed = seed * 6364136223846793005u + 1442695040888963407u) >> 32;
}
static inline int below(int n) {
    return (uint64_t)random32() * n >> 32;
}
static float *random_floats(int n, float lo, float hi) {
    float *a = HOST(float, n);
    for (int i = 0; i < n; i++) a[i] = lo + (hi - lo) / (1 << 24) * below(1 << 24);
    return a;
}
static unsigned *random_uints(int n, int max) { /* 1..max */
    unsigned *a = HOST(unsigned, n);
    for (int i = 0; i < n; i++) a[i] = 1 + below(max);
    return a;
}

/* Checking. SAMPLE visits all of 0..n-1 if n < count, otherwise the last and about `count` others.
 */
#define SAMPLE(i, n, count) for (int i = (n)-1; i >= 0; i -= 1 + below((n) / (count)*2 + 1))
static int within(float got, double want, double tolerance) {
    uint32_t bits; /* NaN is rejected by its bits, so that -ffast-math cannot hide it */
    memcpy(&bits, &got, sizeof bits);
    return (bits >> 23 & 255) != 255 && fabs(got - want) <= tolerance;
}
static int close_to(float got, double want) {
    return within(got, want, 1e-4 * fabs(want));
}

static int by_time(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}
static int run_workload(const Workload *w) {
    seed = 1;
    double untimed = now_ms();
    int ok = w->run();
    untimed = now_ms() - untimed;
    for (int r = 0; r < RUNS; r++) untimed -= rep_ms[r];
    qsort(rep_ms + 1, REPS, sizeof *rep_ms, by_time);
    printf("%s %.3f %s\n", w->name, rep_ms[1 + REPS / 2], ok ? "ok" : "WRONG");
    fflush(stdout);
    if (verbose)
        fprintf(stderr, "# %s warmup_ms %.3f setup_and_check_ms %.0f\n", w->name, rep_ms[0],
                untimed);
    while (host_count) free(host_blocks[--host_count]);
    while (dev_count) UNTIMED(dev_free(dev_blocks[--dev_count]));
    return ok;
}

static int run_suite(const Workload *all, int count, int argc, char **argv) {
    static const char *const sizes[] = {"tiny", "cpu", "gpu"};
    unsigned chosen = 0, bad = 0, wrong = 0;
    for (int a = 1; a < argc; a++) {
        int i = 0;
        if (!strcmp(argv[a], "--size") && ++a < argc) {
            while (i < 3 && strcmp(argv[a], sizes[i])) i++;
            size_class = i, bad |= i == 3;
        } else {
            while (i < count && (a == argc || strcmp(argv[a], all[i].name))) i++;
            chosen |= 1u << i, bad |= i == count;
        }
    }
    if (bad) {
        fprintf(stderr, "usage: %s [--size tiny|cpu|gpu] [name...]\nnames:", argv[0]);
        for (int i = 0; i < count; i++) fprintf(stderr, " %s", all[i].name);
        fputc('\n', stderr);
        return 2;
    }
    verbose = getenv("BENCH_VERBOSE") != NULL;
    if (getenv("BENCH_TURNS")) turns = (FILE *)need(fopen(getenv("BENCH_TURNS"), "w"));
    UNTIMED(dev_init());
    for (int i = 0; i < count; i++)
        if (!chosen || chosen >> i & 1) wrong |= !run_workload(&all[i]);
    return wrong;
}
