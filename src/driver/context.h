/* Contexts, and each thread's stack of them.
 *
 * On a GPU each is the real driver's, which has only the top of the stack. Whether a primary
 * context is active is ours to say, since we and the engine's runtime keep it retained. */
#pragma once

#include "check/ledger/life.h"
#include "driver/calls.h"

typedef enum ContextKind {
    CONTEXT_PRIMARY,
    CONTEXT_CREATED,
    CONTEXT_FOREIGN, /* the real driver made it for code that we do not see */
} ContextKind;

typedef struct Context {
    /* These never change. */
    ContextKind kind;
    ContextRef ref;
    CUcontext handle; /* on a GPU, the real driver's */
    Step made;

    /* Any thread reads these without the lock. */
    _Atomic uint64_t serial;  /* a new one each time that it starts */
    _Atomic unsigned flags;   /* as the driver API was given them */
    _Atomic bool is_active;   /* a primary context can start again after its end */
    _Atomic bool is_runtimes; /* the runtime has retained it too */
    _Atomic CUresult fault;   /* of a primary context: what ended a context of its device */

    /* These need the lock. */
    unsigned retains; /* by cuDevicePrimaryCtxRetain or cuCtxAttach */
    Ending ending;
} Context;

/* Records are never freed. This guards their changing members. */
void contexts_lock(void);
void contexts_unlock(void);

/* Has the checker tell us what runtime calls do to contexts. */
void contexts_follow_runtime(void);

void context_note_init(void);

/* Each of these reports the mistake, unless the call is a question. */
CUresult context_require_init(bool is_question);

/* The live context with this handle; for null, the current one. */
CUresult context_resolve(CUcontext handle, bool is_question, Context **context);

/* The same for a call that needs only the device. It takes the real driver's handles too. */
CUresult context_device(CUcontext handle, CUdevice *device);

/* On a GPU, a handle that we never saw is the real driver's to judge. */
bool context_is_strange(CUcontext handle);

/* It may be null, or destroyed. */
Context *context_current(void);

/* Null if the handle is none of ours. */
Context *context_find(CUcontext handle);

CUresult context_primary(CUdevice device, Context **context);

/* `real` is null on the CPU engine. */
CUresult context_create(CUdevice device, CUcontext real, Context **context);

/* The one that something in the ledger belongs to. */
CUresult context_of(const Life *life, Context **context);

/* Null if this thread works in that context already, or if it is destroyed. */
const Context *context_elsewhere(ContextRef context);

/* Whether a runtime that we do not see has called the real driver. */
bool context_runtime_holds_primaries(void);

bool context_is_active(const Context *context);

/* Starts a primary context, unless it is active. With the lock held. */
void context_activate(Context *primary);

/* Takes one retain away, or else the runtime's. False if it has neither. */
bool context_release(Context *primary, bool *was_last);

CUresult context_push(Context *context);
CUresult context_pop(void);

/* Replaces the top of the stack. */
CUresult context_set(Context *context);

/* Each makes the runtime work there until `context_return`, and leaves the stack alone. A null
 * context changes nothing. */
int context_visit(const Context *context);
int context_visit_device(CUdevice device);
void context_return(int earlier_device);

/* Evaluates a CUresult during such a visit. */
#define WITHIN(context, result)                                                                    \
    __extension__({                                                                                \
        int earlier_device = context_visit(context);                                               \
        CUresult visited = (result);                                                               \
        context_return(earlier_device);                                                            \
        visited;                                                                                   \
    })
