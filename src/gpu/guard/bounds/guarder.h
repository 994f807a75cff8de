/* What the parts of the pass that guards accesses share. */
#pragma once

#include "gpu/guard/instrument.h"

typedef struct Guarder {
    KirBuilder builder;
    Arena scratch;
    const Instrumented *f;
    const KirFunction *function;
    PtxVariable *refused; /* a bit for each access of a stage */

    /* Null unless a guard must find its object. */
    WindowRegisters *root_windows; /* for each register that holds a root */
    size_t register_count;
    WindowRegisters last_shared, last_other;
    bool follows_links; /* so one root's window may become another's */

    PtxVariables objects; /* those that this function adds to the thread's list */
    PtxVariable *object_list;
    bool objects_are_listed; /* from the function's start, and not only by a failed guard */
} Guarder;

typedef ARRAY(uint32_t) Positions;
typedef ARRAY(const KirSite *) SiteList;

/* Instructions that one quick test covers: `before` it, which compute its addresses, and `after`.
 */
typedef struct Stage {
    Positions before, after;
    SiteList sites; /* the guarded ones; never none */
    bool stores;    /* or has another access that cannot be made twice */
} Stage;

typedef ARRAY(Stage) Stages;

/* guard_accesses.c: the accesses of one instruction that need a guard. */
SiteList guarded_at(Guarder *g, uint32_t position);

void keep_instruction(Guarder *g, uint32_t position);
void keep_unless(Guarder *g, uint32_t position, PtxOperand is_left_out);
PtxInstruction *clear_register(KirBuilder *b, PtxRegister reg);

/* schedule.c: from a guarded access up to `*end`, which it sets. */
Stages schedule(Guarder *g, uint32_t first, uint32_t *end);

static inline PtxOperand never(KirBuilder *b) {
    return KIR_VALUE(b, "mov.pred", kir_number(0));
}

/* tests.c: returns a predicate that holds if the test fails, or if `failed` does. */
PtxOperand quick_test(Guarder *g, const SiteList *sites, PtxOperand failed);

/* Whether some threads that come to the site may not follow its address. */
bool may_be_idle(const KirSite *site);

/* Whether both are at constant offsets from one address, and run together. */
bool share_span(const KirSite *a, const KirSite *b);

unsigned address_bits(const KirSite *site);
PtxOperand offset_in_variable(KirBuilder *b, const KirSite *site, int64_t offset);

/* The site's generic address, with `offset` for its own. One in another block's shared memory
 * becomes the same place in this block's, since all have the same objects. */
PtxOperand tested_address(Guarder *g, const KirSite *site, int64_t offset);

/* exact.c: judges the stage's accesses, and runs the first `count` instructions after its test. */
void run_exactly(Guarder *g, const Stage *stage, size_t count, bool has_failed);

/* Puts the site's address, root and window into the incident. */
void describe_site(Guarder *g, const KirSite *site);

/* bulk.c: the quick test of a SITE_BULK, and its description, which returns its length. */
bool bulk_can_guard(const Guarder *g, const KirSite *site);
PtxOperand bulk_test(Guarder *g, const KirSite *site);
PtxOperand bulk_describe(Guarder *g, const KirSite *site);

/* windows.c */
void windows_begin(Guarder *g);
void windows_follow(Guarder *g, const KirInstruction *instruction);
bool windows_has_root(const Guarder *g, PtxRegister reg);
void windows_take_verdict(Guarder *g, const KirSite *site); /* after an exact test */
void windows_list_objects(Guarder *g);
WindowRegisters window_of_site(Guarder *g, const KirSite *site);
WindowRegisters window_of_variable(KirBuilder *b, PtxVariable *variable);
