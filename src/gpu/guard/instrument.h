/* The passes that add checks to a function for a GPU, and what they share.
 *
 * Each works on a copy of the function, whose instructions name their `original`. That gives an
 * instruction's sites, whichever passes have run before. To add a check, write a pass and list it
 * in instrument.c. It tells the host through an incident, which support.ptx makes a fault record.
 */
#pragma once

#include "gpu/guard/unit.h"
#include "gpu/protocol.h"
#include "kir/passes/check_indices.h"

/* A Window, in two registers. */
typedef struct WindowRegisters {
    PtxOperand low, high;
} WindowRegisters;

typedef struct Instrumented {
    Arena *arena;
    const GuardedUnit *unit;
    PtxFunction *function; /* the copy */
    const KirSites *sites;
    const TensorParameters *tensors;
    const uint8_t *needs;
    uint32_t first_site;
    const KernelTraits *traits; /* null for a device function */

    /* The context: registers that are set before the code of any other pass runs. */
    PtxOperand control, launch, objects, callers;
    PtxVariable *ticket;            /* of a kernel */
    PtxVariable *incident;          /* in local memory */
    WindowRegisters *child_windows; /* by root; null unless a kernel may launch this one */

    uint32_t *most_spans; /* see registers_limit */
} Instrumented;

/* A device function has no version. The result lives in `arena`. */
PtxFunction *instrument(Arena *arena, const GuardedUnit *unit, PtxFunction *original,
                        uint32_t first_site, const KernelVersion *version);

/* ---- The passes ---- */

KirReportWrap report_wrap;
bool watch_races(Arena *arena, const KirFunction *function, const Instrumented *f);
bool check_barriers(Arena *arena, const KirFunction *function, const Instrumented *f);
bool check_masks(Arena *arena, const KirFunction *function, const Instrumented *f);
bool trace_shuffles(Arena *arena, const KirFunction *function, const Instrumented *f);
bool guard_accesses(Arena *arena, const KirFunction *function, const Instrumented *f);
bool trace_floats(Arena *arena, const KirFunction *function, const Instrumented *f);
bool track_heap(Arena *arena, const KirFunction *function, const Instrumented *f);
bool report_assertions(Arena *arena, const KirFunction *function, const Instrumented *f);
bool pass_tickets(Arena *arena, const KirFunction *function, const Instrumented *f);
bool pass_context(Arena *arena, const KirFunction *function, const Instrumented *f);

/* ---- For passes ---- */

static inline uint8_t need_of(const Instrumented *f, const KirSite *site) {
    return f->needs[site - f->sites->list.items];
}

/* Among all of the unit's. */
static inline uint32_t number_of(const Instrumented *f, const KirSite *site) {
    return f->first_site + (site - f->sites->list.items);
}

/* bounds/tests.c: the site's address, with `offset` for its own. */
PtxOperand generic_address(KirBuilder *b, const KirSite *site, int64_t offset);

/* `test` is an isspacep. */
PtxOperand is_in_space(KirBuilder *b, const char *test, PtxOperand address);

/* children.c: sets `callers` and `child_windows`. */
void child_receive(KirBuilder *b, const Instrumented *f);

/* context.c */
void context_declare(Instrumented *f);

/* Of a site whose root is a parameter. */
WindowRegisters window_of_parameter(KirBuilder *b, const Instrumented *f, const KirSite *site);
WindowRegisters window_in_ticket(KirBuilder *b, const Instrumented *f, uint32_t root);

/* `index` and `size` are the x of their kind. The result has 64 bits. */
PtxOperand rank_of(KirBuilder *b, PtxSpecial index, PtxSpecial size);

/* The generic address of one element of a load or a store, which need not be a site. */
PtxOperand element_address(KirBuilder *b, const PtxInstruction *access, uint32_t element);

/* Calls a function of support.ptx or its kin that has no result. */
void support_call(KirBuilder *b, const char *name, const PtxOperand *arguments, uint32_t count);

#define INCIDENT(f, field) kir_address(kir_variable((f)->incident), offsetof(Incident, field))

/* Stores the context. Any number of incidents may then be filled in and submitted. */
void incident_begin(KirBuilder *b, const Instrumented *f);

void incident_describe(KirBuilder *b, const Instrumented *f, PtxOperand address, PtxOperand root,
                       WindowRegisters object);

/* Calls the function of support.ptx that has this name. */
void incident_submit(KirBuilder *b, const Instrumented *f, const KirSite *site, const char *name);

/* Reports the kernel's instruction that the builder is at, which need not be a site. */
void incident_report_instruction(KirBuilder *b, const Instrumented *f, Verdict verdict);

/* The same in cold code of its own. `shape` may be null. */
void incident_report_if(KirBuilder *b, const Instrumented *f, PtxOperand fails, Verdict verdict,
                        const PtxOperand *shape);
