/* A guard's quick test: a few comparisons for a whole stage, which may fail although all is well.
 */
#include "gpu/guard/bounds/guarder.h"

#define LANES_PER_MATRIX 8
#define BITS_BELOW_RANK 24 /* in an address of shared memory; those above name a block */

/* Accesses at constant offsets from one address, in one object. */
typedef struct GuardedSpan {
    const KirSite *site;
    int64_t first, end;
    PtxOperand fails;       /* so far */
    const KirSite *aligned; /* the last whose alignment was tested */
} GuardedSpan;

/* ---- Addresses. Each is the site's, with `offset` for its own ---- */

unsigned address_bits(const KirSite *site) {
    const PtxOperand *address = site->access.address;
    return address->reg == PTX_NO_REGISTER ? 64 : ptx_types[address->type].bits;
}

static PtxOperand to_generic(KirBuilder *b, PtxSpace space, PtxOperand address) {
    return KIR_VALUE(b, KIR_SPELL(b, "cvta.%s.u64", ptx_space_spelling(space)), address);
}

static PtxOperand own_address(KirBuilder *b, const KirSite *site, int64_t offset) {
    const PtxOperand *address = site->access.address;
    PtxOperand base = kir_register(address->reg);
    if (address->reg == PTX_NO_REGISTER)
        base = KIR_VALUE(b, "mov.u64",
                         address->variable ? kir_variable(address->variable) : kir_number(0));
    if (address->variable && site->access.space == PTX_SPACE_GENERIC)
        base = to_generic(b, address->variable->space, base);
    return KIR_VALUE(b, KIR_SPELL(b, "add.s%u", address_bits(site)), base, kir_number(offset));
}

/* An address that comes straight from a variable is tested by its offset in that. */
static bool is_in_cluster(const KirSite *site) {
    return site->access.space == PTX_SPACE_SHARED && site->instruction->reaches_cluster &&
           site->provenance.kind != PTX_PROVENANCE_VARIABLE;
}

PtxOperand generic_address(KirBuilder *b, const KirSite *site, int64_t offset) {
    PtxOperand address = own_address(b, site, offset);
    if (address_bits(site) == 32) address = KIR_VALUE(b, "cvt.u64.u32", address);
    PtxSpace space = site->access.space;
    if (is_in_cluster(site)) return KIR_VALUE(b, "cvta.shared::cluster.u64", address);
    return space == PTX_SPACE_GENERIC ? address : to_generic(b, space, address);
}

/* The instruction's spelling gives its operands no types. */
PtxOperand is_in_space(KirBuilder *b, const char *test, PtxOperand address) {
    PtxOperand answer = kir_new_register(b, PTX_PRED);
    PtxInstruction *instruction = KIR_EMIT(b, test, answer, address);
    instruction->operands[0].type = PTX_PRED;
    instruction->operands[1].type = PTX_U64;
    return answer;
}

PtxOperand tested_address(Guarder *g, const KirSite *site, int64_t offset) {
    KirBuilder *b = &g->builder;
    PtxOperand address = generic_address(b, site, offset);
    bool may_be_mapped = site->access.space == PTX_SPACE_GENERIC && kir_site_looks_up(site) &&
                         g->f->unit->maps_addresses;
    if (!may_be_mapped && !is_in_cluster(site)) return address;
    PtxOperand own = KIR_VALUE(b, "mov.b64", address);
    PtxOperand rank = KIR_VALUE(b, "mov.u32", kir_special(PTX_SPECIAL_CLUSTER_CTARANK));
    PtxOperand is_shared = KIR_VALUE(b, "isspacep.shared::cluster", address);
    kir_when(is_shared, KIR_EMIT(b, "mapa.u64", own, address, rank));
    return own;
}

PtxOperand offset_in_variable(KirBuilder *b, const KirSite *site, int64_t offset) {
    PtxVariable *variable = site->provenance.variable;
    unsigned bits = address_bits(site);
    PtxOperand address = own_address(b, site, offset);
    PtxOperand start = site->access.space == PTX_SPACE_GENERIC
                           ? to_generic(b, variable->space, kir_variable(variable))
                           : KIR_VALUE(b, KIR_SPELL(b, "mov.u%u", bits), kir_variable(variable));
    PtxOperand inside = KIR_VALUE(b, KIR_SPELL(b, "sub.s%u", bits), address, start);
    if (site->access.space != PTX_SPACE_SHARED || !site->instruction->reaches_cluster)
        return inside;

    /* CUTLASS reaches the variable in another block by changing those bits itself. */
    PtxOperand rank_bits = kir_number(bits - BITS_BELOW_RANK);
    inside = KIR_VALUE(b, KIR_SPELL(b, "shl.b%u", bits), inside, rank_bits);
    return KIR_VALUE(b, KIR_SPELL(b, "shr.s%u", bits), inside, rank_bits);
}

/* ---- The test ---- */

static void fail_if(KirBuilder *b, GuardedSpan *span, const char *test, PtxOperand x,
                    PtxOperand y) {
    span->fails = KIR_VALUE(b, test, x, y, span->fails);
}

static void test_variable(KirBuilder *b, GuardedSpan *span) {
    const PtxVariable *variable = span->site->provenance.variable;
    int64_t length = span->end - span->first, fixed = (int64_t)variable->size - length + 1;
    unsigned bits = address_bits(span->site);
    PtxOperand starts = kir_number(fixed < 0 ? 0 : fixed);
    if (ptx_is_dynamic_shared(variable)) {
        starts = KIR_VALUE(b, "mov.u32", kir_special(PTX_SPECIAL_DYNAMIC_SMEM_SIZE));
        starts = KIR_VALUE(b, "sub.s32", starts, kir_number(length - 1));
        starts = KIR_VALUE(b, "max.s32", starts, kir_number(0));
        if (bits == 64) starts = KIR_VALUE(b, "cvt.u64.u32", starts);
    }
    fail_if(b, span, KIR_SPELL(b, "setp.ge.or.u%u", bits),
            offset_in_variable(b, span->site, span->first), starts);
}

/* Signed, so that neither an empty window nor an address just below 0 wraps. */
static void test_window(Guarder *g, GuardedSpan *span) {
    KirBuilder *b = &g->builder;
    WindowRegisters window = window_of_site(g, span->site);
    PtxOperand address = tested_address(g, span->site, span->first);
    PtxOperand last = KIR_VALUE(b, "sub.s64", window.high, kir_number(span->end - span->first));
    fail_if(b, span, "setp.lt.or.s64", address, window.low);
    fail_if(b, span, "setp.gt.or.s64", address, last);
}

static void test_alignment(KirBuilder *b, GuardedSpan *span, const KirSite *site) {
    int64_t mask = site->access.size - 1;
    if (span->aligned && span->aligned->access.size >= site->access.size &&
        ((site->access.address->offset - span->aligned->access.address->offset) & mask) == 0)
        return;
    span->aligned = site;
    PtxOperand address = own_address(b, site, site->access.address->offset & mask);
    if (address_bits(site) == 64) address = KIR_VALUE(b, "cvt.u32.u64", address);
    fail_if(b, span, "setp.ne.or.u32", KIR_VALUE(b, "and.b32", address, kir_number(mask)),
            kir_number(0));
}

static bool is_matrix_access(const PtxInstruction *instruction) {
    return instruction->opcode == PTX_OP_LDMATRIX || instruction->opcode == PTX_OP_STMATRIX;
}

bool may_be_idle(const KirSite *site) {
    return site->instruction->predicate != PTX_NO_REGISTER || kir_source_size(site) ||
           site->kind == SITE_BULK || is_matrix_access(site->instruction);
}

/* A thread that does not follow the address cannot fail. */
static PtxOperand excuse_idle_threads(KirBuilder *b, const KirSite *site, PtxOperand fails) {
    const PtxInstruction *instruction = site->instruction;
    if (instruction->predicate != PTX_NO_REGISTER)
        fails = KIR_VALUE(b, "and.pred", fails, kir_predicate_of(instruction));
    const PtxOperand *size = kir_source_size(site);
    if (size && size->type == PTX_PRED) {
        fails = KIR_VALUE(b, "and.pred", fails, KIR_VALUE(b, "not.pred", *size));
    } else if (size) {
        fails = KIR_VALUE(b, "setp.ne.and.u32", *size, kir_number(0), fails);
    }
    if (!is_matrix_access(instruction) || ptx_has(instruction, PTX_FLAG_X4)) return fails;
    int lanes = LANES_PER_MATRIX * (ptx_has(instruction, PTX_FLAG_X2) ? 2 : 1);
    return KIR_VALUE(b, "setp.lt.and.u32", KIR_VALUE(b, "mov.u32", kir_special(PTX_SPECIAL_LANEID)),
                     kir_number(lanes), fails);
}

bool share_span(const KirSite *a, const KirSite *b) {
    const PtxOperand *left = a->access.address, *right = b->access.address;
    return left->reg == right->reg && left->variable == right->variable &&
           a->access.space == b->access.space && a->provenance.kind == b->provenance.kind &&
           a->instruction->predicate == b->instruction->predicate &&
           a->instruction->predicate_negated == b->instruction->predicate_negated &&
           (a == b || a->instruction != b->instruction);
}

static bool leads_span(const SiteList *sites, size_t index) {
    for (size_t i = 0; i < index; i++) {
        if (share_span(sites->items[i], sites->items[index])) return false;
    }
    return true;
}

static PtxOperand test_span(Guarder *g, const SiteList *sites, const KirSite *leader,
                            PtxOperand failed) {
    KirBuilder *b = &g->builder;
    GuardedSpan span = {leader, INT64_MAX, INT64_MIN, failed, NULL};
    for (size_t i = 0; i < sites->count; i++) {
        const KirSite *site = sites->items[i];
        if (!share_span(leader, site)) continue;
        if ((need_of(g->f, site) & NEED_ALIGNMENT) && site->access.size > 1)
            test_alignment(b, &span, site);
        if (!(need_of(g->f, site) & NEED_BOUNDS)) continue;
        int64_t first = site->access.address->offset + site->access.used_offset;
        int64_t end = first + site->access.used_size;
        if (first < span.first) span.first = first;
        if (end > span.end) span.end = end;
    }
    if (span.first < span.end && leader->provenance.kind == PTX_PROVENANCE_VARIABLE) {
        test_variable(b, &span);
    } else if (span.first < span.end) {
        test_window(g, &span);
    }
    return span.fails;
}

PtxOperand quick_test(Guarder *g, const SiteList *sites, PtxOperand failed) {
    KirBuilder *b = &g->builder;
    uint32_t spans = 0;
    for (size_t i = 0; i < sites->count; i++) {
        const KirSite *site = sites->items[i];
        if (!leads_span(sites, i)) continue;
        *g->f->most_spans = max_u64(*g->f->most_spans, ++spans);
        if (!may_be_idle(site)) {
            failed = test_span(g, sites, site, failed);
            continue;
        }
        PtxOperand fails =
            site->kind == SITE_BULK ? bulk_test(g, site) : test_span(g, sites, site, never(b));
        failed = KIR_VALUE(b, "or.pred", failed, excuse_idle_threads(b, site, fails));
    }
    return failed;
}
