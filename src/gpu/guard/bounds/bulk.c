/* The tests of bulk and tensor copies, whose lengths only the running kernel knows.
 *
 * A tensor map's bytes are opaque on a GPU. So the host looks up those among a kernel's arguments,
 * and puts what they describe into the ticket. A map that is anywhere else has no guard. */
#include "gpu/guard/bounds/guarder.h"

/* The bytes that are tested, in generic addresses. */
typedef struct CopiedBytes {
    PtxOperand address, length;
} CopiedBytes;

static bool is_tensor_copy(const KirSite *site) {
    return kir_tensor_operand(site->instruction) != NULL;
}

static bool is_in_tensor(const KirSite *site) {
    return is_tensor_copy(site) && site->access.space == PTX_SPACE_GLOBAL;
}

bool bulk_can_guard(const Guarder *g, const KirSite *site) {
    return !is_tensor_copy(site) || tensors_slot(g->f->tensors, site) >= 0;
}

static PtxOperand load_fact(Guarder *g, const KirSite *site, const char *load, size_t offset) {
    size_t slot = ticket_size(g->f->sites->roots.count, tensors_slot(g->f->tensors, site));
    return KIR_VALUE(&g->builder, load,
                     kir_address(kir_variable(g->f->ticket), (int64_t)(slot + offset)));
}

#define FACT(load, field) load_fact(g, site, load, offsetof(TensorBounds, field))
#define FACT_OF_AXIS(load, field, axis)                                                            \
    load_fact(g, site, load, offsetof(TensorBounds, field) + (axis) * sizeof(uint64_t))

static WindowRegisters window_of_bytes(Guarder *g, const KirSite *site) {
    if (site->provenance.kind == PTX_PROVENANCE_VARIABLE)
        return window_of_variable(&g->builder, site->provenance.variable);
    if (!is_in_tensor(site)) return window_of_site(g, site);
    PtxOperand low = FACT("ld.param.b64", object.low);
    return (WindowRegisters){low, FACT("ld.param.b64", object.high)};
}

/* Strides are not negative, so a box lies between its first and its last element. This gives the
 * first if that is outside the window, and otherwise the last; or nothing, if all is clipped. */
static CopiedBytes corner_of_box(Guarder *g, const KirSite *site) {
    KirBuilder *b = &g->builder;
    const PtxOperand *coordinates = &kir_tensor_operand(site->instruction)->elements[1];
    bool is_vector = coordinates->kind == PTX_OPERAND_VECTOR;
    PtxOperand first = FACT("ld.param.b64", address), last = first;
    PtxOperand is_clipped = never(b);
    for (uint32_t i = 0; i < (is_vector ? coordinates->count : 1); i++) {
        PtxOperand start =
            KIR_VALUE(b, "mov.b32", is_vector ? coordinates->elements[i] : *coordinates);
        start = KIR_VALUE(b, "cvt.s64.s32", start);
        PtxOperand end = KIR_VALUE(b, "add.s64", start, FACT_OF_AXIS("ld.param.b64", box, i));
        end = KIR_VALUE(b, "min.s64", end, FACT_OF_AXIS("ld.param.b64", extents, i));
        end = KIR_VALUE(b, "sub.s64", end, kir_number(1));
        start = KIR_VALUE(b, "max.s64", start, kir_number(0));
        is_clipped = KIR_VALUE(b, "setp.gt.or.s64", start, end, is_clipped);
        PtxOperand stride = FACT_OF_AXIS("ld.param.b64", strides, i);
        first = KIR_VALUE(b, "mad.lo.u64", start, stride, first);
        last = KIR_VALUE(b, "mad.lo.u64", end, stride, last);
    }
    WindowRegisters window = window_of_bytes(g, site);
    PtxOperand is_outside = KIR_VALUE(b, "setp.lt.u64", first, window.low);
    is_outside = KIR_VALUE(b, "setp.ge.or.u64", first, window.high, is_outside);
    PtxOperand element = KIR_VALUE(b, "cvt.u32.u64", FACT("ld.param.b64", strides));
    PtxOperand corner = KIR_VALUE(b, "selp.b64", first, last, is_outside);
    return (CopiedBytes){corner, KIR_VALUE(b, "selp.b32", kir_number(0), element, is_clipped)};
}

static CopiedBytes bytes_of(Guarder *g, const KirSite *site) {
    if (is_in_tensor(site)) return corner_of_box(g, site);
    PtxOperand address = tested_address(g, site, site->access.address->offset);
    if (is_tensor_copy(site)) return (CopiedBytes){address, FACT("ld.param.b32", box_size)};
    return (CopiedBytes){address,
                         KIR_VALUE(&g->builder, "mov.b32", site->instruction->operands[2])};
}

PtxOperand bulk_test(Guarder *g, const KirSite *site) {
    KirBuilder *b = &g->builder;
    CopiedBytes bytes = bytes_of(g, site);
    WindowRegisters window = window_of_bytes(g, site);
    PtxOperand end = KIR_VALUE(b, "mad.wide.u32", bytes.length, kir_number(1), bytes.address);
    PtxOperand excess = KIR_VALUE(b, "and.b64", bytes.address, kir_number(site->access.size - 1));
    PtxOperand fails = KIR_VALUE(b, "setp.ne.u64", excess, kir_number(0));
    fails = KIR_VALUE(b, "setp.lt.or.s64", bytes.address, window.low, fails);
    fails = KIR_VALUE(b, "setp.gt.or.s64", end, window.high, fails);
    return KIR_VALUE(b, "setp.ne.and.u32", bytes.length, kir_number(0), fails);
}

PtxOperand bulk_describe(Guarder *g, const KirSite *site) {
    CopiedBytes bytes = bytes_of(g, site);
    if (is_in_tensor(site)) {
        PtxOperand root = FACT("ld.param.b64", address);
        incident_describe(&g->builder, g->f, bytes.address, root, window_of_bytes(g, site));
    } else {
        describe_site(g, site);
    }
    return bytes.length;
}
