/* The CUDA call that this thread is in: what the layers share beside its arguments. */
#pragma once

#include "api/runtime.h"
#include "base/stack.h"

/* Why an engine failed a call, where the error code alone does not say. */
typedef enum RefusalCause {
    REFUSED_NOTHING,
    REFUSED_ARGUMENT,     /* subject: the parameter; detail: the rule it breaks */
    REFUSED_STATE,        /* detail: what forbids the call now, such as a capture */
    REFUSED_UNSUPPORTED,  /* subject: the feature that Culprit lacks */
    REFUSED_NO_PTX,       /* subject: the kernel or variable; detail: the machine code it has */
    REFUSED_BAD_PTX,      /* subject: the text of the PTX line; detail: its number and the fault */
    REFUSED_ARCHITECTURE, /* subject: the device's, as "sm_75"; detail: those of the program */
    REFUSED_STICKY,       /* an earlier kernel's failure, which was reported then */
} RefusalCause;

typedef struct Refusal {
    RefusalCause cause;
    char subject[160];
    char detail[240];
} Refusal;

/* A call of the real driver whose arguments are all integers or pointers. */
typedef struct OriginalCall {
    void (*function)(void);
    uint64_t words[6];
} OriginalCall;

typedef struct Call {
    const char *name; /* as the program spelled it: "cudaMalloc", "cuMemAlloc", "<<<>>>" */
    StackId site;     /* see call_site */
    StackId (*find_site)(void); /* null once that is known */
    bool per_thread;            /* built with --default-stream per-thread */
    Refusal refusal;
    uint64_t description; /* the checker's number for a launch, which an engine copies too */

    /* Null in a runtime call. In a driver call, the runtime parameter that each of the program's
     * arguments has become, as "dst,src,count,stream"; or CALL_SAME_PARAMETERS. */
    const char *driver_parameters;
    uint32_t fill_size; /* in a driver's memset: the bytes of the value that repeat, if not one */
    bool loads_module;  /* which, unlike a library, is one context's and is compiled at once */

    /* Null unless the runtime call cannot say all that the program's driver call does. Then the GPU
     * engine makes this one in its place. */
    const OriginalCall *original;
} Call;

/* Each argument is in the place that the runtime call has it in. */
#define CALL_SAME_PARAMETERS "="

extern _Thread_local Call current_call;

static inline void call_set_site(StackId site) {
    current_call.site = site;
    current_call.find_site = NULL;
}

/* The checker sets it, and an engine copies it into the work that it queues. A stack is dear, so a
 * call that seldom needs one leaves it to be found here. */
static inline StackId call_site(void) {
    if (current_call.find_site) call_set_site(current_call.find_site());
    return current_call.site;
}

/* Records the reason in `current_call`, and returns `error`. `subject` may be null. */
cudaError_t call_refuse(cudaError_t error, RefusalCause cause, const char *subject,
                        const char *detail_format, ...) PRINTF_LIKE(4, 5);

/* Whether CUDA_LAUNCH_BLOCKING is set. */
bool call_launches_block(void);

/* Stream 0 as the handle that it stands for in this call; any other as it is. */
static inline cudaStream_t call_stream(cudaStream_t stream) {
    if (stream) return stream;
    return current_call.per_thread ? cudaStreamPerThread : cudaStreamLegacy;
}
