/* Sites: the instructions of a function that can fail, or that lead to ones that can. */
#pragma once

#include "ptx/provenance.h"

/* A launch passes the bounds of this many pointers; any more are looked up by the kernel. */
#define MAX_PARAMETER_ROOTS 48

typedef enum KirSiteKind {
    SITE_ACCESS,
    SITE_BULK, /* one side of a bulk or tensor copy: no size is fixed, so nothing is proved */
    SITE_ASSERT,
    SITE_TRAP,
    SITE_CALL,
    SITE_HEAP,   /* a call of malloc or free */
    SITE_LAUNCH, /* the load of the buffer for the arguments of a kernel that this one launches */
} KirSiteKind;

typedef struct KirSite {
    KirSiteKind kind;
    const PtxInstruction *instruction;
    uint32_t position; /* the instruction that the guard stands before */

    /* Of an access, or a side of a copy. */
    PtxAccess access;
    PtxProvenance provenance;
    uint32_t parameter_root; /* for that kind of provenance: its place among the roots */

    PtxFunction *child; /* of a launch; null unless the code names one kernel */
} KirSite;

/* A pointer among a kernel's arguments. */
typedef struct KirParameterRoot {
    const PtxVariable *parameter;
    uint32_t offset;
    uint32_t wrap_scale; /* the least among its sites' provenances that have one, or 0 */
} KirParameterRoot;

typedef struct KirSites {
    PtxFunction *function;
    ARRAY(KirSite) list; /* by position */
    uint32_t *first;     /* for each position and one more: where its sites start in `list` */
    ARRAY(KirParameterRoot) roots;
} KirSites;

/* What a site's guard must test. A plan has one byte of these for each site of a function. */
typedef enum KirNeed {
    NEED_BOUNDS = 1 << 0, /* of any site but an access: a thread may get there */
    NEED_ALIGNMENT = 1 << 1,
    NEED_GUARD = NEED_BOUNDS | NEED_ALIGNMENT,
    NEED_RACE_CHECK = 1 << 2, /* another thread of the launch may touch its bytes */
} KirNeed;

/* The function is prepared. At most `root_limit` parameters become roots. */
KirSites *kir_find_sites(Arena *arena, PtxFunction *function, uint32_t root_limit);

/* Where the sites of an instruction of a kir_copy_function start and end in `list`. */
static inline const KirSite *kir_sites_from(const KirSites *sites, uint32_t original, bool is_end) {
    return original ? sites->list.items + sites->first[original - 1 + is_end] : NULL;
}

/* An instruction that a pass added has none. */
#define KIR_FOR_EACH_SITE(site, sites, instruction)                                                \
    for (const KirSite *(site) = kir_sites_from(sites, (instruction)->original, false);            \
         (site) != kir_sites_from(sites, (instruction)->original, true); (site)++)

/* Whether it is one thread's own access, of just the bytes that its sites tell. */
bool kir_is_plain_access(const PtxInstruction *instruction);

/* The operand with which a cp.async may read less than it writes, or nothing; else null. */
const PtxOperand *kir_source_size(const KirSite *site);

/* The [map, {coordinates}] of a tensor copy; null for any other instruction. */
const PtxOperand *kir_tensor_operand(const PtxInstruction *instruction);

uint64_t kir_root_pointer(const KirParameterRoot *root, const uint8_t *arguments);

/* Before PTX had a memory model, code went past the L1 cache to talk to other blocks. */
bool kir_bypasses_cache(const PtxInstruction *instruction);

/* NVIDIA's library for kernels, through which they launch kernels. */
bool kir_is_in_device_runtime(const PtxFunction *function);

bool kir_may_be_global(const PtxAccess *access);

static inline bool kir_site_has_address(const KirSite *site) {
    return site->kind == SITE_ACCESS || site->kind == SITE_BULK;
}

/* Whether only the running kernel can find the access's object. */
static inline bool kir_site_looks_up(const KirSite *site) {
    if (site->kind == SITE_HEAP || site->kind == SITE_LAUNCH) return true;
    bool is_tensor = site->kind == SITE_BULK && site->access.space == PTX_SPACE_GLOBAL &&
                     kir_tensor_operand(site->instruction);
    return kir_site_has_address(site) && !is_tensor &&
           (site->provenance.kind == PTX_PROVENANCE_REGISTER ||
            site->provenance.kind == PTX_PROVENANCE_UNCLEAR);
}
