/* Prints a module: the functions' declarations, then the variables, then the bodies. In that order
 * each name is declared before its use, whichever text it came from. */
#include "ptx/print.h"

#include <inttypes.h>
#include <string.h>

#define ELEMENTS_PER_LINE 32

typedef struct VariableVisit {
    const PtxVariable *variable;
    size_t next_relocation;
} VariableVisit;

typedef struct ModulePrinter {
    Text *out;
    const PtxModule *module;
    Arena arena;
    Map seen; /* variables, by index */
    ARRAY(VariableVisit) visits;
    NameMap file_numbers;
    ARRAY(const char *) files;
} ModulePrinter;

static const char *const linkages[] = {
    [PTX_LINKAGE_INTERNAL] = "",
    [PTX_LINKAGE_VISIBLE] = ".visible ",
    [PTX_LINKAGE_WEAK] = ".weak ",
    [PTX_LINKAGE_EXTERN] = ".extern ",
};

static void print_declarator(Text *out, const PtxVariable *variable) {
    const char *type = ptx_types[variable->type].spelling;
    if (variable->reg != PTX_NO_REGISTER) {
        text_printf(out, ".reg .%s %%v%u", type, variable->reg);
        return;
    }
    uint32_t element_size = ptx_type_size(variable->type);
    text_printf(out, ".%s ", ptx_space_spelling(variable->space));
    if (variable->is_managed) text_add(out, ".attribute(.managed) ");
    if (variable->is_array || variable->alignment != element_size) {
        text_printf(out, ".align %u ", variable->alignment);
    }
    text_printf(out, ".%s ", type);
    if (variable->attributes) text_printf(out, "%s ", variable->attributes);
    text_add(out, variable->unique_name);
    if (variable->is_array && variable->size == 0) text_add(out, "[]");
    if (variable->is_array && variable->size > 0) {
        text_printf(out, "[%" PRIu64 "]", variable->size / element_size);
    }
}

static void print_relocation(Text *out, const PtxRelocation *relocation) {
    const char *name = relocation->variable ? relocation->variable->unique_name
                                            : relocation->function->unique_name;
    bool is_masked = relocation->size == 1;
    if (is_masked) text_printf(out, "0x%" PRIX64 "(", (uint64_t)UINT8_MAX << relocation->shift);
    text_printf(out, relocation->generic ? "generic(%s)" : "%s", name);
    if (relocation->addend != 0) text_printf(out, "+%" PRId64, relocation->addend);
    if (is_masked) text_add(out, ")");
}

static void print_initial_value(Text *out, const PtxVariable *variable) {
    uint32_t size = ptx_type_size(variable->type);
    size_t next_relocation = 0;
    text_add(out, variable->is_array ? " = {" : " = ");
    for (uint64_t offset = 0; offset < variable->initial_size; offset += size) {
        if (offset > 0) text_add(out, offset / size % ELEMENTS_PER_LINE == 0 ? ",\n\t" : ", ");
        if (next_relocation < variable->relocations.count &&
            variable->relocations.items[next_relocation].offset == offset) {
            print_relocation(out, &variable->relocations.items[next_relocation++]);
            continue;
        }
        PtxOperand element = {.kind = PTX_OPERAND_IMMEDIATE, .type = variable->type};
        memcpy(&element.bits, variable->initial + offset, min_u64(size, sizeof element.bits));
        ptx_print_operand(out, &element);
    }
    if (variable->is_array) text_add(out, "}");
}

static void print_variable(Text *out, const PtxVariable *variable) {
    text_add(out, linkages[variable->linkage]);
    print_declarator(out, variable);
    if (variable->initial_size > 0) print_initial_value(out, variable);
    text_add(out, ";\n");
}

static void visit_once(ModulePrinter *printer, PtxVariable *variable) {
    if (!variable || map_get(&printer->seen, variable->index)) return;
    map_put(&printer->seen, variable->index, variable);
    ARENA_PUSH(&printer->arena, &printer->visits, (VariableVisit){.variable = variable});
}

/* A variable comes after those whose addresses it starts out with. */
static void print_variables(ModulePrinter *printer) {
    const PtxVariables *variables = &printer->module->variables;
    for (size_t i = 0; i < variables->count; i++) {
        visit_once(printer, variables->items[i]);
        while (printer->visits.count > 0) {
            VariableVisit *top = &printer->visits.items[printer->visits.count - 1];
            if (top->next_relocation < top->variable->relocations.count) {
                visit_once(printer,
                           top->variable->relocations.items[top->next_relocation++].variable);
            } else {
                print_variable(printer->out, top->variable);
                printer->visits.count--;
            }
        }
    }
}

static void print_parameters(Text *out, const PtxVariables *parameters) {
    text_add(out, "(");
    for (size_t i = 0; i < parameters->count; i++) {
        if (i > 0) text_add(out, ", ");
        print_declarator(out, parameters->items[i]);
    }
    text_add(out, ")");
}

static void print_header(Text *out, const PtxFunction *function, bool is_prototype) {
    text_printf(out, "%s%s ", linkages[function->linkage],
                function->is_kernel ? ".entry" : ".func");
    if (function->results.count > 0) {
        print_parameters(out, &function->results);
        text_add(out, " ");
    }
    text_add(out, function->unique_name);
    print_parameters(out, &function->parameters);

    /* A kernel's prototype may have none. */
    if (function->directives && !(is_prototype && function->is_kernel))
        text_printf(out, "\n%s", function->directives);
}

static void mark_parameter_registers(bool *is_parameter, const PtxVariables *variables) {
    for (size_t i = 0; i < variables->count; i++) {
        if (variables->items[i]->reg != PTX_NO_REGISTER)
            is_parameter[variables->items[i]->reg] = true;
    }
}

static void print_locals(ModulePrinter *printer, const PtxFunction *function) {
    bool *is_parameter = ARENA_ARRAY(&printer->arena, bool, function->registers.count);
    mark_parameter_registers(is_parameter, &function->parameters);
    mark_parameter_registers(is_parameter, &function->results);
    for (PtxRegister reg = 0; reg < function->registers.count; reg++) {
        if (is_parameter[reg]) continue;
        text_printf(printer->out, "\t.reg .%s %%v%u;\n",
                    ptx_types[function->registers.items[reg].type].spelling, reg);
    }
    for (size_t i = 0; i < function->locals.count; i++) {
        text_add(printer->out, "\t");
        print_variable(printer->out, function->locals.items[i]);
    }
}

static void print_location(ModulePrinter *printer, const PtxLocation *location) {
    size_t length = strlen(location->file);
    size_t *number = name_map_get(&printer->file_numbers, location->file, length);
    if (!number) {
        ARENA_PUSH(&printer->arena, &printer->files, location->file);
        number = arena_copy(&printer->arena, &printer->files.count, sizeof *number);
        name_map_put(&printer->file_numbers, location->file, length, number);
    }
    text_printf(printer->out, "\t.loc %zu %u %u\n", *number, location->line, location->column);
}

void ptx_print_file(Text *out, size_t number, const char *path) {
    text_printf(out, ".file %zu \"", number);
    for (const char *at = path; *at; at++) {
        bool is_plain = *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\';
        text_printf(out, is_plain ? "%c" : "\\%03o", (unsigned char)*at);
    }
    text_add(out, "\"\n");
}

static void mark_target(void *is_target, PtxOperand *operand) {
    if (operand->kind == PTX_OPERAND_LABEL) ((bool *)is_target)[operand->target] = true;
}

static void print_instructions(ModulePrinter *printer, const PtxFunction *function) {
    bool *is_target = ARENA_ARRAY(&printer->arena, bool, function->instructions.count);
    ptx_visit_operands(function, mark_target, is_target);
    const PtxLocation *location = NULL;
    for (uint32_t i = 0; i < function->instructions.count; i++) {
        const PtxInstruction *instruction = &function->instructions.items[i];
        if (is_target[i]) text_printf(printer->out, "$L%u:\n", i);
        if (instruction->location && instruction->location != location) {
            location = instruction->location;
            print_location(printer, location);
        }
        ptx_print_instruction(printer->out, instruction);
    }
}

static void print_definition(ModulePrinter *printer, const PtxFunction *function) {
    text_add(printer->out, "\n");
    print_header(printer->out, function, false);
    text_add(printer->out, "\n{\n");
    print_locals(printer, function);
    print_instructions(printer, function);
    text_add(printer->out, "}\n");
}

void ptx_print_module(Text *out, const PtxModule *module, const char *prelude) {
    ModulePrinter printer = {.out = out, .module = module};
    if (!module->target) return;
    text_printf(out, ".version %u.%u\n.target %s\n.address_size 64\n\n", module->version / 10,
                module->version % 10, module->target);
    if (prelude) text_add(out, prelude);

    for (size_t i = 0; i < module->functions.count; i++) {
        const PtxFunction *function = module->functions.items[i];
        if (function->is_kernel && !function->is_address_taken) continue;
        print_header(out, function, true);
        text_add(out, ";\n");
    }
    print_variables(&printer);
    for (size_t i = 0; i < module->functions.count; i++) {
        const PtxFunction *function = module->functions.items[i];
        if (function->instructions.count > 0) print_definition(&printer, function);
    }
    for (size_t i = 0; i < printer.files.count; i++)
        ptx_print_file(out, i + 1, printer.files.items[i]);
    map_free(&printer.seen);
    name_map_free(&printer.file_numbers);
    arena_release(&printer.arena);
}
