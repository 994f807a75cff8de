/* What the user asked for, as far as the checked process needs it. The command fills this from its
 * options and hands it to its descendants in the environment. */
#pragma once

#include "base/common.h"

typedef enum EngineChoice { ENGINE_AUTO, ENGINE_CPU, ENGINE_GPU } EngineChoice;
typedef enum TierChoice { TIER_AUTO, TIER_INTERPRETER, TIER_COMPILER } TierChoice;

typedef enum Check {
    CHECK_CALLS = 1 << 0,
    CHECK_BOUNDS = 1 << 1,
    CHECK_SYNC = 1 << 2,
    CHECK_INIT = 1 << 3,
    CHECK_RACES = 1 << 4,
    CHECK_FLOATS = 1 << 5,
} Check;

#define CHECKS_ALL                                                                                 \
    (CHECK_CALLS | CHECK_BOUNDS | CHECK_SYNC | CHECK_INIT | CHECK_RACES | CHECK_FLOATS)
#define SETTINGS_MAX_GPUS 16
#define DEFAULT_DEVICE 90

typedef struct Settings {
    EngineChoice engine;         /* never ENGINE_AUTO in the checked process */
    unsigned checks;             /* a set of Check */
    unsigned gpus;               /* virtual devices */
    unsigned device;             /* their architecture, 86 for sm_86; 0 if none was named */
    uint64_t gpu_memory;         /* bytes on each; 0 for the card's own */
    unsigned threads;            /* that run kernels; 0 for all usable cores */
    TierChoice tier;             /* how kernels run on the CPU */
    unsigned schedule;           /* the seed of another order; 0 for the usual one */
    bool avx2_only;              /* compile for AVX2 although the CPU has more */
    bool stats;                  /* report each kernel's tier and times */
    bool leaks;                  /* report memory still allocated at exit */
    bool api_errors_warn;        /* a failed call is a warning */
    bool timeline;               /* record events for the HTML report */
    bool gdb;                    /* the run is in gdb */
    const char *print;           /* see print_point.h; may be null */
    const char *kernel;          /* check only kernels whose name matches; may be null */
    const char *require_checked; /* kernels that must run guarded; may be null */
} Settings;

extern const Settings default_settings;

/* Puts them into this process's environment, for its descendants to read. */
void settings_export(const Settings *chosen);

/* These two are for the next, which is called too often to be a call. */
extern const Settings *_Atomic settings_if_imported;
const Settings *settings_import(void);

/* Read from the environment at first use; the defaults if the command did not start us. */
static inline const Settings *settings(void) {
    const Settings *known = settings_if_imported;
    return LIKELY(known) ? known : settings_import();
}

/* The virtual devices' architecture. `choose` is asked once, as late as can be, so that it sees all
 * the code that the program has registered by then. */
void settings_choose_device_by(unsigned (*choose)(void));
unsigned settings_device(void);

/* Whether --kernel lets this kernel, given by its mangled name, be checked. */
bool settings_select_kernel(const char *name);

/* Whether the comma-separated CULPRIT_DEBUG has this word. */
bool debug_enabled(const char *word);

/* False on the CPU engine, and when that plays the GPU as a mock. */
static inline bool real_driver_is_used(void) {
    return settings()->engine == ENGINE_GPU && !debug_enabled("mock");
}

/* Whether the run fails unless certain kernels ran. */
static inline bool settings_name_kernels(void) {
    return settings()->kernel || settings()->require_checked;
}

/* Whether somebody looks at kernels by their source lines. */
static inline bool settings_debug_kernels(void) {
    return settings()->gdb || settings()->print;
}

static inline bool checking(Check check) {
    return (settings()->checks & check) != 0;
}
