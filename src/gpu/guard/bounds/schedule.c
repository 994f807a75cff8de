/* Groups neighbouring accesses so that one branch guards them all.
 *
 * A compiler cannot move a load above a branch, so a branch before each load would make a thread
 * wait for them one by one. Instead a stretch of straight code is sorted into stages. Each
 * instruction goes into the first stage that its dependences allow, and an access whose address
 * comes from a load goes one later. An unrolled `x[column[j]]` so has two stages, whatever its
 * length. */
#include "gpu/guard/bounds/guarder.h"

#define LONGEST_STRETCH 160

typedef struct Item {
    KirValues reads, writes;
    KirValues tested; /* what its guard reads */
    uint32_t stage;
    bool loads, stores;
    PtxSpace space; /* generic if it must keep its place among the accesses of all spaces */
    bool is_before; /* its stage's test */
} Item;

static bool reads_clock(const PtxInstruction *instruction) {
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        const PtxOperand *operand = &instruction->operands[i];
        if (operand->kind == PTX_OPERAND_SPECIAL &&
            ptx_specials[operand->special].sharing == PTX_PER_MOMENT) {
            return true;
        }
    }
    return false;
}

/* Passing an argument or taking a result must stay beside its call. */
static bool can_move(const PtxInstruction *instruction) {
    PtxOpcode opcode = instruction->opcode;
    if (opcode == PTX_OP_LD && instruction->space == PTX_SPACE_PARAM) {
        const PtxVariable *variable = instruction->operands[1].variable;
        return !variable || variable->role != PTX_ROLE_CALL;
    }
    if (opcode == PTX_OP_LD || opcode == PTX_OP_LDU || opcode == PTX_OP_ST ||
        opcode == PTX_OP_ATOM || opcode == PTX_OP_RED) {
        return instruction->space != PTX_SPACE_PARAM;
    }
    return ptx_effects(instruction) == 0 && !ptx_has(instruction, PTX_FLAG_CC) &&
           !reads_clock(instruction);
}

static uint32_t find_end(Guarder *g, uint32_t first) {
    const KirInstruction *instructions = g->function->instructions;
    uint32_t end = first + 1, block_end = g->function->cfg->blocks[instructions[first].block].end;
    if (!can_move(instructions[first].ptx)) return end;
    for (uint32_t i = end; i < block_end && i - first < LONGEST_STRETCH; i++) {
        if (!can_move(instructions[i].ptx)) break;
        if (guarded_at(g, i).count > 0) end = i + 1;
    }
    return end;
}

static void add_tested(Guarder *g, Item *item, const KirInstruction *access, PtxRegister reg) {
    KirValue *value = kir_read(access, reg);
    if (value) ARENA_PUSH(&g->scratch, &item->tested, value);
}

/* A load that is as good as a number: nothing stores to its place, and no register chooses that. */
static bool is_constant(const PtxInstruction *instruction) {
    return instruction->opcode == PTX_OP_LD && instruction->operands[1].reg == PTX_NO_REGISTER &&
           (instruction->space == PTX_SPACE_CONST || instruction->space == PTX_SPACE_PARAM);
}

static Item describe(Guarder *g, uint32_t position) {
    const KirInstruction *kir = &g->function->instructions[position];
    const PtxInstruction *instruction = kir->ptx;
    Item item = {.reads = kir->reads, .writes = kir->results};
    SiteList sites = guarded_at(g, position);
    for (size_t i = 0; i < sites.count; i++) {
        const KirSite *site = sites.items[i];
        if (site->provenance.kind == PTX_PROVENANCE_REGISTER)
            add_tested(g, &item, kir, site->provenance.root);
        add_tested(g, &item, kir, site->access.address->reg);
        add_tested(g, &item, kir, instruction->predicate);
    }
    bool is_ordered = instruction->order > PTX_ORDER_WEAK;
    item.space = is_ordered ? PTX_SPACE_GENERIC : instruction->space;
    item.loads =
        ptx_effects(instruction) & PTX_READS && !(is_constant(instruction) && !sites.count);
    item.stores = is_ordered || (ptx_effects(instruction) & PTX_WRITES);
    return item;
}

/* Values of one register cannot pass each other. */
static bool overlap(const KirValues *a, const KirValues *b) {
    for (size_t i = 0; i < a->count; i++) {
        for (size_t j = 0; j < b->count; j++) {
            if (a->items[i]->reg == b->items[j]->reg) return true;
        }
    }
    return false;
}

static bool may_conflict(const Item *a, const Item *b) {
    bool are_apart =
        a->space != b->space && a->space != PTX_SPACE_GENERIC && b->space != PTX_SPACE_GENERIC;
    return !are_apart && ((a->stores && (b->loads || b->stores)) || (a->loads && b->stores));
}

static bool depends(const Item *later, const Item *earlier) {
    return may_conflict(later, earlier) || overlap(&later->reads, &earlier->writes) ||
           overlap(&later->writes, &earlier->reads) || overlap(&later->writes, &earlier->writes);
}

static void place(Item *items, uint32_t index) {
    Item *item = &items[index];
    item->is_before = !item->loads && !item->stores;
    for (uint32_t i = 0; i < index; i++) {
        const Item *earlier = &items[i];
        if (!depends(item, earlier)) continue;
        bool is_too_late = !earlier->is_before && overlap(&item->tested, &earlier->writes);
        uint32_t stage = earlier->stage + is_too_late;
        if (stage > item->stage) {
            item->stage = stage;
            item->is_before = !item->loads && !item->stores;
        }
        if (stage == item->stage && !earlier->is_before) item->is_before = false;
    }
}

Stages schedule(Guarder *g, uint32_t first, uint32_t *end) {
    *end = find_end(g, first);
    Item items[LONGEST_STRETCH];
    Stages stages = {0};
    for (uint32_t i = 0; i < *end - first; i++) {
        items[i] = describe(g, first + i);
        place(items, i);
        while (stages.count <= items[i].stage) ARENA_PUSH(&g->scratch, &stages, (Stage){0});
        Stage *stage = &stages.items[items[i].stage];
        Positions *positions = items[i].is_before ? &stage->before : &stage->after;
        ARENA_PUSH(&g->scratch, positions, first + i);
        stage->stores |= items[i].stores;
        SiteList sites = guarded_at(g, first + i);
        for (size_t j = 0; j < sites.count; j++)
            ARENA_PUSH(&g->scratch, &stage->sites, sites.items[j]);
    }
    return stages;
}
