/* The device code that the program has registered: its modules, kernels and variables.
 *
 * The checker and the engines all read this one list, and an engine loads a module only when it is
 * first used. Records are never freed, so a finding can name a kernel of a closed library. A
 * module does not change after its registration, which ends before the program can use it.
 * Lookups are thread-safe. */
#pragma once

#include "base/array.h"

typedef struct Module Module;

typedef struct Kernel {
    Module *module;
    const void *handle; /* the host stub; it also serves as the cudaKernel_t and cudaFunction_t */
    const char *name;   /* mangled, as in the PTX */
    void *engine_state;
} Kernel;

/* A __device__, __constant__ or __managed__ variable. */
typedef struct Symbol {
    Module *module;
    const void *shadow; /* the host's stand-in */
    const char *name;   /* mangled, as in the PTX */
    size_t size;
    bool is_constant;
    void **managed_pointer; /* for __managed__ alone: where the host expects its address */
    void *engine_state;
} Symbol;

struct Module {
    uint32_t id;       /* from 0, in order of registration */
    const void *image; /* a compiler's fat binary wrapper, or what a module-loading call takes */
    const void *cubin; /* that the program loaded, if `image` is the PTX that it was made from */
    uint32_t max_registers; /* that the program asked for when it loaded it, or 0 */
    bool is_linked;         /* `image` is text that may call the device runtime */
    bool unloaded;          /* `image` and the handles are gone */
    ARRAY(Kernel *) kernels;
    ARRAY(Symbol *) symbols;
    void *engine_state;
};

Module *registry_add_module(const void *image);

/* A null `handle` or `shadow`, for code loaded at run time, becomes the record's own address. */
Kernel *registry_add_kernel(Module *module, const void *handle, const char *name);
Symbol *registry_add_symbol(Module *module, Symbol description);
void registry_unload_module(Module *module);

/* Each returns null if there is none. */
Module *registry_module(uint32_t id);
Kernel *registry_find_kernel(const void *handle);
Kernel *registry_kernel_named(const char *name); /* slow; of the newest module that has it */
Symbol *registry_find_symbol(const void *shadow);
Symbol *registry_symbol_around(const void *address); /* whose stand-in holds the address */
