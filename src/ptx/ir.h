/* A PTX module, decoded: what the interpreter runs, the compiler translates and the printer prints.
 *
 * Names are resolved, nested scopes are flattened, and a function's registers are numbered from 0.
 * An instruction that we do not model is opaque: it keeps its spelling and its operands, so it
 * prints back as written. Everything lives in the module's arena. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "ptx/isa.h"

typedef struct PtxFunction PtxFunction;
typedef struct PtxVariable PtxVariable;
typedef struct PtxOperand PtxOperand;

/* An index into a function's `registers`. */
typedef uint32_t PtxRegister;
#define PTX_NO_REGISTER UINT32_MAX

/* A line of the user's source. One with line 0 has become the nearest line before it. */
typedef struct PtxLocation {
    const char *file;
    uint32_t line, column;
    const char *function;                 /* mangled; null for the PtxFunction itself */
    const struct PtxLocation *inlined_at; /* the call that `function` was inlined into */
} PtxLocation;

typedef enum PTX_BYTE PtxOperandKind {
    PTX_OPERAND_SINK,      /* `_`: a result that is thrown away */
    PTX_OPERAND_REGISTER,  /* reg */
    PTX_OPERAND_IMMEDIATE, /* bits */
    PTX_OPERAND_SPECIAL,   /* special */
    PTX_OPERAND_VARIABLE,  /* variable, offset: its address in its own space */
    PTX_OPERAND_FUNCTION,  /* function: its address */
    PTX_OPERAND_LABEL,     /* target */
    PTX_OPERAND_VECTOR,    /* elements, count: {a, b}, or the labels of a brx.idx */
    PTX_OPERAND_ADDRESS,   /* [reg + offset], [variable + offset] or [offset]; provenance */
    PTX_OPERAND_IMAGE,     /* elements, count: [handle, {coordinates}], or [handle] */
    PTX_OPERAND_UNKNOWN,   /* text: only in an opaque instruction */
} PtxOperandKind;

struct PtxOperand {
    PtxOperandKind kind;

    /* How the instruction takes it, which may be narrower than the register. A vector has the type
     * of its elements: b32 in `mov.b64 {a, b}, c`. An address has that of its register, or u64. */
    PtxType type;
    bool negated; /* `!p`, or vmad's `-a` */
    uint16_t count;
    PtxRegister reg; /* PTX_NO_REGISTER unless this is a register, or an address based on one */
    union {
        uint64_t bits; /* converted to `type`; an integer is sign-extended from the literal */
        int64_t offset;
        uint32_t target; /* an index into the function's instructions */
        PtxSpecial special;
    };
    union {
        PtxVariable *variable; /* null in an address that has none */
        PtxFunction *function;
        PtxOperand *elements;
        const char *text; /* of a register: a video selector such as "b0" or "h10", or null */
    };
    const struct PtxProvenance *provenance; /* of an address, once traced: see provenance.h */
};

/* Each argument and result is a .param variable of the caller, a register or an immediate. */
typedef struct PtxCall {
    PtxOperand target; /* a function, or a register */
    PtxOperand *arguments, *results;
    uint32_t argument_count, result_count;
    const char *prototype; /* of an indirect call: its .callprototype or .calltargets, as written */
} PtxCall;

#define PTX_MAX_TYPES 4

typedef struct PtxInstruction {
    PtxOpcode opcode;
    PtxType types[PTX_MAX_TYPES]; /* in the order written: cvt's destination, then its source */
    PtxSpace space;
    PtxSpace source_space; /* of cp.async */
    bool reaches_cluster;  /* .shared::cluster: the address may be in another block's memory */
    PtxRounding rounding;
    PtxCompare compare;
    PtxOperation operation;
    PtxScope scope;
    PtxOrder order;
    uint8_t vector; /* 2, 4 or 8 for .v2, .v4 or .v8, and otherwise 1 */
    PtxLayout layouts[2];
    struct {
        uint16_t m, n, k;
    } shape;
    uint64_t flags[2]; /* see ptx_has */

    bool predicate_negated;
    PtxRegister predicate; /* of `@p`, or PTX_NO_REGISTER */
    PtxRegister paired;    /* the p of a destination `d|p`, or PTX_NO_REGISTER */
    uint32_t operand_count;
    PtxOperand *operands; /* as written, so a destination comes first */
    PtxCall *call;

    uint32_t used_bytes;         /* of a widened load: a bit for each byte that counts; else 0 */
    uint32_t original;           /* in a kir_copy_function: 1 + its first index, or 0 if added */
    uint32_t ptx_line;           /* in the PTX text */
    const char *spelling;        /* the opcode with its modifiers: "ld.global.nc.f32" */
    const char *pragma;          /* the strings of a .pragma just before it, quoted, or null */
    const PtxLocation *location; /* null without -lineinfo */
} PtxInstruction;

typedef enum PtxLinkage {
    PTX_LINKAGE_INTERNAL,
    PTX_LINKAGE_VISIBLE,
    PTX_LINKAGE_WEAK,
    PTX_LINKAGE_EXTERN, /* nothing defines it: vprintf, malloc, a dynamic shared array */
} PtxLinkage;

/* An address in an initial value. The loader writes the low `size` bytes of
 * `(address + addend) >> shift` at `offset`. */
typedef struct PtxRelocation {
    uint64_t offset;
    uint32_t size, shift;
    PtxVariable *variable; /* one of these two */
    PtxFunction *function;
    int64_t addend;
    bool generic; /* the variable's generic address, and not the one in its own space */
} PtxRelocation;

/* What a .param variable is for. */
typedef enum PtxRole {
    PTX_ROLE_NONE,
    PTX_ROLE_KERNEL_PARAMETER,
    PTX_ROLE_PARAMETER, /* of a device function */
    PTX_ROLE_RESULT,    /* of a device function */
    PTX_ROLE_CALL,      /* a caller's argument or result */
} PtxRole;

/* A variable of the source in a function's one .local array, with all up to the next one known. */
typedef struct PtxDepotPart {
    uint32_t offset, size;
    const char *name; /* or null */
} PtxDepotPart;

struct PtxVariable {
    const char *name;
    const char *unique_name; /* what the printer calls it: `name`, unless two have that */
    PtxSpace space;
    PtxRole role;
    PtxLinkage linkage;
    PtxType type; /* of an element */
    bool is_array;
    bool is_managed;
    uint32_t alignment;
    uint64_t size;      /* 0 for a dynamic shared array */
    PtxFunction *owner; /* the function that declares it, if any */

    /* Its place in the list that holds it: the module's variables for .global, .const and .shared,
     * and otherwise the owner's parameters, results or locals. */
    uint32_t index;

    /* A kernel's parameter: in the launch's arguments. Any other .param or .local: in the frame. */
    uint32_t offset;
    PtxRegister reg;        /* of a parameter or result declared as .reg, or PTX_NO_REGISTER */
    const char *attributes; /* of a parameter, as written: ".ptr .global .align 16", or null */

    const uint8_t *initial; /* the first `initial_size` bytes; the rest are zero */
    uint64_t initial_size;
    ARRAY(PtxRelocation) relocations;
    ARRAY(PtxDepotPart) parts; /* none, or in rising order from 0; only ptx_depot_part has sizes */
};

/* The part at an offset, which is the whole of a variable that has none. */
PtxDepotPart ptx_depot_part(const PtxVariable *variable, uint64_t offset);

typedef ARRAY(PtxVariable *) PtxVariables;
typedef ARRAY(PtxFunction *) PtxFunctions;

typedef struct PtxRegisterInfo {
    PtxType type;
    bool is_root; /* added by the tracing of provenances: see provenance.h */
} PtxRegisterInfo;

struct PtxFunction {
    const char *name;
    const char *unique_name;
    uint32_t index; /* in the module's functions */
    PtxLinkage linkage;
    bool is_kernel;
    bool is_address_taken;
    bool is_prepared; /* see kir/pipeline.h */

    PtxVariables parameters, results;
    PtxVariables locals;     /* its .local variables, and the .param ones of its calls */
    uint32_t arguments_size; /* of a kernel: the bytes that a launch passes */
    uint32_t frame_size, frame_alignment; /* what one thread needs for one activation */

    ARRAY(PtxRegisterInfo) registers;   /* only those that are used */
    ARRAY(PtxInstruction) instructions; /* none if it is extern; control never runs off the end */

    /* Each is 0 if not given. A dimension left out of a given shape is 1. */
    uint32_t max_threads[3], required_threads[3], cluster_shape[3];
    uint32_t min_blocks, max_registers;
    const char *directives; /* all of those and their kin, as written, or null */
};

typedef struct PtxModule {
    Arena arena;
    uint32_t version;      /* of the ISA: 90 for 9.0 */
    uint32_t architecture; /* 75 for sm_75 */
    const char *target;    /* "sm_90a" */
    bool is_debug;         /* built with -G */
    uint64_t hash[2];      /* of all of its text, for a cache's key */
    PtxFunctions functions;
    PtxVariables variables;
    NameMap functions_by_name, variables_by_name;
} PtxModule;

void ptx_module_free(PtxModule *module);

/* By mangled name. Each returns null if there is none. */
PtxFunction *ptx_find_function(const PtxModule *module, const char *name);
PtxVariable *ptx_find_variable(const PtxModule *module, const char *name);

static inline bool ptx_has(const PtxInstruction *instruction, PtxFlag flag) {
    return instruction->flags[flag / 64] >> (flag % 64) & 1;
}

static inline uint32_t ptx_effects(const PtxInstruction *instruction) {
    return ptx_opcodes[instruction->opcode].effects;
}

/* All extern shared arrays are one object, whose size the launch gives. */
static inline bool ptx_is_dynamic_shared(const PtxVariable *variable) {
    return variable->space == PTX_SPACE_SHARED && variable->linkage == PTX_LINKAGE_EXTERN;
}

/* Whether it belongs to one thread's call, or to a launch, and not to the module. */
static inline bool ptx_is_in_frame(const PtxVariable *variable) {
    return variable->space == PTX_SPACE_LOCAL || variable->space == PTX_SPACE_PARAM;
}

/* Whether the next instruction may run after it. */
static inline bool ptx_falls_through(const PtxInstruction *instruction) {
    return !(ptx_effects(instruction) & PTX_JUMPS) || instruction->predicate != PTX_NO_REGISTER;
}

/* Visits each operand in the function, those of calls and the elements of vectors too. */
void ptx_visit_operands(const PtxFunction *function, void (*visit)(void *context, PtxOperand *),
                        void *context);

/* The parser refuses an instruction that names more registers than this. */
#define PTX_MAX_INSTRUCTION_REGISTERS 512

typedef struct PtxRegisterList {
    uint32_t count;
    PtxRegister items[2 * PTX_MAX_INSTRUCTION_REGISTERS]; /* each may bring a root register */
} PtxRegisterList;

/* The predicate and the root registers of addresses are among those read. An opaque instruction
 * reads all of its registers, and writes those of its first operand. */
void ptx_registers_read(const PtxInstruction *instruction, PtxRegisterList *list);
void ptx_registers_written(const PtxInstruction *instruction, PtxRegisterList *list);
bool ptx_writes_register(const PtxInstruction *instruction, PtxRegister reg);

/* On a flag for each register. Setting returns whether any was not set before. */
bool ptx_registers_any_of(const bool *flags, const PtxRegisterList *list);
bool ptx_registers_set_all(bool *flags, const PtxRegisterList *list);

/* Whether it is a store to local memory on the straight way to a printf, as its arguments are. */
bool ptx_feeds_printf(const PtxInstruction *instruction);

/* Whether the first operand is a result. */
bool ptx_has_destination(const PtxInstruction *instruction);

/* What to name when it cannot run: a special register that we lack, or else the instruction. */
const char *ptx_unknown_part(const PtxInstruction *instruction);

/* One thread's access to memory through an address operand. */
typedef struct PtxAccess {
    const PtxOperand *address;
    PtxSpace space;
    uint32_t size; /* and its alignment. For wmma, of the first element: the rest has a stride */
    bool reads, writes;

    /* The bytes that must lie inside the object: all of them, unless the load was widened. */
    uint32_t used_offset, used_size;

    bool is_signal; /* to the mbarrier at which asynchronous work completes */
} PtxAccess;

#define PTX_MAX_ACCESSES 3

/* Returns how many the instruction makes: cp.async has two, and a prefetch or a texture none.
 * A bulk copy has its first 16 bytes on each side, and then its mbarrier if it has one. So
 * has a tensor copy, whose address in global memory is one of unclear provenance. */
uint32_t ptx_accesses(const PtxInstruction *instruction, PtxAccess accesses[PTX_MAX_ACCESSES]);

/* What a kernel can reach: through calls, through addresses that it takes, and, if it makes an
 * indirect call, through every function whose address is taken. */
typedef struct PtxReach {
    PtxFunctions functions; /* the kernel comes first; extern ones are included */
    PtxVariables variables; /* the module's, in its order */
    bool has_indirect_call;
} PtxReach;

PtxReach ptx_reach(Arena *arena, const PtxModule *module, PtxFunction *kernel);
