/* Windows: the bounds that a quick test compares an address with.
 *
 * Those of a kernel's pointer parameters are in its ticket. Each root register has one beside it,
 * which follows it through moves and selects. Where a pointer enters, by a load or as an argument,
 * its window comes from the control block's cache. On a miss it stays empty, so
 * the first access takes the cold path, which searches the table and fills both window and cache.
 * Unclear accesses keep the window of the object that they last touched. Shared, constant and local
 * objects are in no table, so each thread keeps a list of them. */
#include "gpu/guard/bounds/guarder.h"

#define LONGEST_WAY_TO_LINK 5
#define MOST_WAYS_TO_LINK 4

WindowRegisters window_of_site(Guarder *g, const KirSite *site) {
    if (site->provenance.kind == PTX_PROVENANCE_REGISTER)
        return g->root_windows[site->provenance.root];
    if (site->provenance.kind == PTX_PROVENANCE_UNCLEAR)
        return site->access.space == PTX_SPACE_SHARED ? g->last_shared : g->last_other;
    return window_of_parameter(&g->builder, g->f, site);
}

/* In generic addresses, but for a parameter, which may have none. */
WindowRegisters window_of_variable(KirBuilder *b, PtxVariable *variable) {
    const char *take_address =
        variable->space == PTX_SPACE_PARAM
            ? "mov.u64"
            : KIR_SPELL(b, "cvta.%s.u64", ptx_space_spelling(variable->space));
    PtxOperand low = KIR_VALUE(b, take_address, kir_variable(variable));
    if (!ptx_is_dynamic_shared(variable))
        return (WindowRegisters){low,
                                 KIR_VALUE(b, "add.s64", low, kir_number((int64_t)variable->size))};
    PtxOperand size = KIR_VALUE(b, "mov.u32", kir_special(PTX_SPECIAL_DYNAMIC_SMEM_SIZE));
    return (WindowRegisters){low, KIR_VALUE(b, "mad.wide.u32", size, kir_number(1), low)};
}

/* ---- The thread's list of objects ---- */

static void add_objects(Guarder *g, const PtxVariables *variables) {
    for (size_t i = 0; i < variables->count; i++) {
        PtxSpace space = variables->items[i]->space;
        if (space == PTX_SPACE_SHARED || space == PTX_SPACE_CONST || space == PTX_SPACE_LOCAL)
            ARENA_PUSH(&g->scratch, &g->objects, variables->items[i]);
    }
}

static void list_object(Guarder *g, PtxVariable *variable, int64_t place) {
    KirBuilder *b = &g->builder;
    PtxOperand list = kir_variable(g->object_list);
    WindowRegisters window = window_of_variable(b, variable);
    int64_t identity =
        variable->space == PTX_SPACE_LOCAL ? IDENTITY_LOCAL : IDENTITY_VARIABLE + variable->index;
    KIR_EMIT(b, "st.local.v2.b64", kir_address(list, place + (int)offsetof(ListedObject, window)),
             KIR_VECTOR(b, window.low, window.high));
    KIR_EMIT(b, "st.local.v2.b64", kir_address(list, place + (int)offsetof(ListedObject, next)),
             KIR_VECTOR(b, g->f->objects, kir_number(identity)));
    KIR_EMIT(b, "add.u64", g->f->objects, KIR_VALUE(b, "cvta.local.u64", list), kir_number(place));
}

void windows_list_objects(Guarder *g) {
    if (g->f->function->is_kernel) KIR_EMIT(&g->builder, "mov.b64", g->f->objects, kir_number(0));
    for (size_t i = 0; i < g->objects.count; i++)
        list_object(g, g->objects.items[i], (int64_t)(i * sizeof(ListedObject)));
}

/* ---- Lists and trees ---- */

/* A load at this offset whose result may become the value unchanged; or null. */
static const KirInstruction *find_link(const KirValue *value, int64_t offset, unsigned depth) {
    if (!value || depth == LONGEST_WAY_TO_LINK) return NULL;
    const KirValues *sources = &value->inputs;
    if (value->definer) {
        const PtxInstruction *definer = value->definer->ptx;
        if (definer->opcode == PTX_OP_LD)
            return definer->operands[1].offset == offset ? value->definer : NULL;
        if (definer->opcode != PTX_OP_MOV && definer->opcode != PTX_OP_CVTA &&
            definer->opcode != PTX_OP_SELP)
            return NULL;
        sources = &value->definer->reads;
    }
    const KirInstruction *link = NULL;
    for (size_t i = 0; !link && i < min_u64(sources->count, MOST_WAYS_TO_LINK); i++)
        link = find_link(sources->items[i], offset, depth + 1);
    return link;
}

/* The root of the node that holds the pointer, if that is a link of a list or a tree: the same
 * member was followed twice before. The next node is then most often in the same allocation. */
static PtxRegister find_previous_node(const Guarder *g, const KirValue *pointer) {
    const KirInstruction *load = pointer ? pointer->definer : NULL, *earlier = load;
    if (!load || load->ptx->opcode != PTX_OP_LD) return PTX_NO_REGISTER;
    for (int i = 0; i < 2 && earlier; i++)
        earlier = find_link(kir_source(earlier, 1), load->ptx->operands[1].offset, 0);
    KIR_FOR_EACH_SITE (site, g->f->sites, load->ptx) {
        if (earlier && site->provenance.kind == PTX_PROVENANCE_REGISTER)
            return site->provenance.root;
    }
    return PTX_NO_REGISTER;
}

/* ---- The function's start ---- */

static WindowRegisters empty_window(KirBuilder *b) {
    PtxOperand low = KIR_VALUE(b, "mov.b64", kir_number(0));
    return (WindowRegisters){low, KIR_VALUE(b, "mov.b64", kir_number(0))};
}

static bool is_root(const Guarder *g, PtxRegister reg) {
    return reg != PTX_NO_REGISTER && g->f->function->registers.items[reg].is_root;
}

bool windows_has_root(const Guarder *g, PtxRegister reg) {
    return g->root_windows && is_root(g, reg);
}

static void declare_windows(Guarder *g) {
    size_t count = g->register_count = g->f->function->registers.count;
    g->root_windows = ARENA_ARRAY(&g->scratch, WindowRegisters, count);
    for (PtxRegister reg = 0; reg < count; reg++) {
        if (is_root(g, reg)) g->root_windows[reg] = empty_window(&g->builder);
    }
    for (size_t i = 0; i < g->function->values.count; i++)
        g->follows_links |= find_previous_node(g, g->function->values.items[i]) != PTX_NO_REGISTER;
    g->last_shared = empty_window(&g->builder);
    g->last_other = empty_window(&g->builder);
}

void windows_begin(Guarder *g) {
    const Instrumented *f = g->f;
    PtxFunction *original = f->sites->function;
    bool looks_up = false, makes_calls = false;
    for (size_t i = 0; i < f->sites->list.count; i++) {
        looks_up |= kir_site_looks_up(&f->sites->list.items[i]) && f->needs[i] & NEED_GUARD;
        makes_calls |= f->sites->list.items[i].kind == SITE_CALL;
    }
    if (looks_up) declare_windows(g);
    if (original->is_kernel) {
        PtxReach reach = ptx_reach(&g->scratch, g->function->module, original);
        add_objects(g, &reach.variables);
    }
    g->objects_are_listed = looks_up || (f->unit->functions_look_up && makes_calls);
    if (g->objects_are_listed) add_objects(g, &original->locals);
    if (g->objects.count > 0)
        g->object_list =
            kir_new_bytes(&g->builder, PTX_SPACE_LOCAL, "g_list",
                          g->objects.count * sizeof(ListedObject), _Alignof(ListedObject));
    if (g->objects_are_listed) windows_list_objects(g);
}

/* ---- Following roots ---- */

static PtxOperand is_outside_window(Guarder *g, PtxOperand root) {
    WindowRegisters window = g->root_windows[root.reg];
    PtxOperand is_below = KIR_VALUE(&g->builder, "setp.lt.u64", root, window.low);
    return KIR_VALUE(&g->builder, "setp.ge.or.u64", root, window.high, is_below);
}

static void empty_unless_inside(Guarder *g, PtxOperand root) {
    PtxOperand missed = is_outside_window(g, root);
    kir_when(missed,
             KIR_EMIT(&g->builder, "mov.b64", g->root_windows[root.reg].high, kir_number(0)));
}

/* Returns whether the root is outside what it has found. */
static PtxOperand probe(Guarder *g, PtxOperand root, PtxOperand level) {
    KirBuilder *b = &g->builder;
    WindowRegisters window = g->root_windows[root.reg];
    PtxOperand shift = KIR_VALUE(b, "mad.lo.s32", level, kir_number(-CACHE_SHIFT_STEP),
                                 kir_number(CACHE_FIRST_SHIFT));
    PtxOperand slot = KIR_VALUE(b, "shr.u32", KIR_VALUE(b, "cvt.u32.u64", root), shift);
    slot = KIR_VALUE(b, "and.b32", slot, kir_number(CACHE_SLOTS - 1));
    slot = KIR_VALUE(b, "mad.lo.u32", level, kir_number(CACHE_SLOTS), slot);
    PtxOperand place =
        KIR_VALUE(b, "mad.wide.u32", slot, kir_number(sizeof(Window)), g->f->control);
    KIR_EMIT(b, "ld.global.v2.b64", KIR_VECTOR(b, window.low, window.high),
             kir_address(place, offsetof(ControlBlock, cache)));
    return is_outside_window(g, root);
}

/* The later levels are a loop, since the compiler would make every thread pay for straight code. */
static void look_in_cache(Guarder *g, PtxOperand root) {
    KirBuilder *b = &g->builder;
    PtxOperand again = kir_new_label(b), found = kir_new_label(b);
    PtxOperand level = KIR_VALUE(b, "mov.u32", kir_number(0));
    kir_branch(b, kir_not(probe(g, root, level)), found);
    kir_place(b, again);
    b->pragma = "\"nounroll\"";
    KIR_EMIT(b, "add.u32", level, level, kir_number(1));
    PtxOperand missed = probe(g, root, level);
    kir_branch(b, KIR_VALUE(b, "setp.lt.and.u32", level, kir_number(CACHE_LEVELS - 1), missed),
               again);
    empty_unless_inside(g, root);
    kir_place(b, found);
}

static void set_window(Guarder *g, PtxOperand root, WindowRegisters window) {
    KIR_EMIT(&g->builder, "mov.b64", g->root_windows[root.reg].low, window.low);
    KIR_EMIT(&g->builder, "mov.b64", g->root_windows[root.reg].high, window.high);
}

static void guess_window(Guarder *g, PtxOperand root, const KirValue *pointer) {
    PtxRegister previous = find_previous_node(g, pointer);
    if (previous == PTX_NO_REGISTER) return look_in_cache(g, root);
    set_window(g, root, g->root_windows[previous]);
    empty_unless_inside(g, root);
}

/* The same move or select, for one end of the windows. */
static void follow_end(Guarder *g, const PtxInstruction *update, bool is_high) {
    PtxOperand operands[4];
    for (uint32_t i = 0; i < update->operand_count; i++) {
        operands[i] = update->operands[i];
        if (!is_root(g, operands[i].reg)) continue;
        WindowRegisters window = g->root_windows[operands[i].reg];
        operands[i] = is_high ? window.high : window.low;
    }
    kir_when(kir_predicate_of(update),
             kir_emit(&g->builder, update->spelling, operands, update->operand_count));
}

/* Any of them may be that of a block which the call has freed. */
static void empty_windows(Guarder *g) {
    for (PtxRegister reg = 0; reg < g->register_count; reg++) {
        if (is_root(g, reg))
            KIR_EMIT(&g->builder, "mov.b64", g->root_windows[reg].high, kir_number(0));
    }
    KIR_EMIT(&g->builder, "mov.b64", g->last_other.high, kir_number(0));
}

/* The forms of an update are listed in ptx/provenance.h. */
void windows_follow(Guarder *g, const KirInstruction *instruction) {
    const PtxInstruction *update = instruction->ptx;
    KIR_FOR_EACH_SITE (site, g->f->sites, update) {
        if (site->kind == SITE_HEAP && update->call->result_count == 0) empty_windows(g);
    }
    if (!ptx_has_destination(update) || !is_root(g, update->operands[0].reg)) return;
    const PtxOperand *root = &update->operands[0], *from = &update->operands[1];
    if (from->kind == PTX_OPERAND_VARIABLE) {
        set_window(g, *root, window_of_variable(&g->builder, from->variable));
    } else if (from->kind == PTX_OPERAND_REGISTER && !is_root(g, from->reg)) {
        guess_window(g, *root, kir_source(instruction, 1));
    } else {
        follow_end(g, update, false);
        follow_end(g, update, true);
    }
}

/* Memory that we do not know gets a window too, so that it is reported once. Known objects may lie
 * in that, so it must not be handed on. */
void windows_take_verdict(Guarder *g, const KirSite *site) {
    KirBuilder *b = &g->builder;
    WindowRegisters window = window_of_site(g, site);
    KIR_EMIT(b, "ld.local.b64", window.low, INCIDENT(g->f, other.window.low));
    KIR_EMIT(b, "ld.local.b64", window.high, INCIDENT(g->f, other.window.high));
    if (!g->follows_links) return;
    PtxOperand identity = KIR_VALUE(b, "ld.local.b64", INCIDENT(g->f, other.identity));
    PtxOperand is_unknown = KIR_VALUE(b, "setp.eq.u64", identity, kir_number(IDENTITY_NONE));
    kir_when(is_unknown, KIR_EMIT(b, "mov.b64", window.high, kir_number(0)));
}
