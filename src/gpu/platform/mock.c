/* Another engine as a platform. Guarded PTX is ordinary PTX, so the CPU engine can run it, and its
 * own guards then act as a GPU's memory protection. Nothing that it sees becomes a finding; a line
 * on standard error lets a test see an access that our guards should have stopped. */
#include "gpu/platform/platform.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const Engine *mock;

static void note_fault(const KernelFault *fault) {
    fprintf(stderr, "culprit: the mock saw a fault of kind %d in %s, at 0x%" PRIx64 "\n",
            fault->kind, fault->at.stack.frames[0].function, fault->access.address);
}

static void ignore_hazard(const struct Hazard *hazard) {
    (void)hazard;
}

static void ignore_escape(const struct FloatEscape *escape) {
    (void)escape;
}

static void ignore_progress(const LaunchFacts *launch, const ThreadFacts *at, uint64_t blocks_done,
                            uint64_t nanoseconds) {
    (void)launch, (void)at, (void)blocks_done, (void)nanoseconds;
}

static void ignore_totals(const KernelTotals *totals) {
    (void)totals;
}

static const Runtime *calls(void) {
    return mock->calls;
}

/* The mock reads the image here, and never again. */
static cudaError_t load(const void *image, LoadedImage **library) {
    Module *module = registry_add_module(image);
    *library = (LoadedImage *)module;
    return mock->list_module(module);
}

/* The mock has a device runtime of its own. */
static cudaError_t load_linked(const char *text, const void *runtime, LoadedImage **library) {
    (void)runtime;
    Module *module = registry_add_module(text);
    module->is_linked = true;
    *library = (LoadedImage *)module;
    return mock->list_module(module);
}

static cudaError_t compile(LoadedImage *library) {
    (void)library;
    return cudaSuccess;
}

static void unload(LoadedImage *library) {
    mock->unload_module((Module *)library);
    registry_unload_module((Module *)library);
}

static cudaError_t find_kernel(LoadedImage *library, const char *name, const void **handle) {
    const Module *module = (Module *)library;
    for (size_t i = 0; i < module->kernels.count; i++) {
        if (strcmp(module->kernels.items[i]->name, name) != 0) continue;
        *handle = module->kernels.items[i]->handle;
        return cudaSuccess;
    }
    return cudaErrorSymbolNotFound;
}

static cudaError_t find_variable(LoadedImage *library, const char *name, bool is_managed,
                                 Extent *extent) {
    (void)is_managed;
    const Module *module = (Module *)library;
    for (size_t i = 0; i < module->symbols.count; i++) {
        const Symbol *symbol = module->symbols.items[i];
        if (strcmp(symbol->name, name) != 0) continue;
        void *address = NULL;
        cudaError_t error = calls()->cudaGetSymbolAddress(&address, symbol->shadow);
        *extent = (Extent){(uintptr_t)address, symbol->size};
        return error;
    }
    return cudaErrorSymbolNotFound;
}

static cudaError_t list_kernels(LoadedImage *library, Module *module) {
    const Module *listed = (Module *)library;
    for (size_t i = 0; i < listed->kernels.count; i++)
        registry_add_kernel(module, NULL, listed->kernels.items[i]->name);
    return cudaSuccess;
}

static cudaError_t function_of(const void *handle, cudaFunction_t *function) {
    return calls()->cudaGetFuncBySymbol(function, handle);
}

/* All of the mock's memory is allocated through us. */
static bool find_allocation(uint64_t address, Extent *extent) {
    (void)address, (void)extent;
    return false;
}

static void enter_context(ContextRef context, void *handle) {
    mock->enter_context(context, handle);
}

static cudaError_t await_context(ContextRef context, void *handle) {
    enter_context(context, handle);
    calls()->cudaSetDevice(context.device);
    return calls()->cudaDeviceSynchronize();
}

const Platform *mock_platform(const Engine *(*start_mock)(const Observer *)) {
    static const Observer observer = {.kernel_fault = note_fault,
                                      .hazard = ignore_hazard,
                                      .float_escape = ignore_escape,
                                      .progress = ignore_progress,
                                      .kernel_totals = ignore_totals};
    static const Platform platform = {.calls = calls,
                                      .load = load,
                                      .load_linked = load_linked,
                                      .compile = compile,
                                      .unload = unload,
                                      .find_kernel = find_kernel,
                                      .find_variable = find_variable,
                                      .list_kernels = list_kernels,
                                      .function_of = function_of,
                                      .find_allocation = find_allocation,
                                      .enter_context = enter_context,
                                      .await_context = await_context};
    mock = start_mock(&observer);
    return &platform;
}
