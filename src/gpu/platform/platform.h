/* What the GPU engine stands on: NVIDIA's runtime, or another engine as a mock. */
#pragma once

#include "api/engine.h"
#include "kir/prover/prover.h"

typedef struct LoadedImage LoadedImage;

typedef struct Platform {
    /* For the calling thread's kind of default stream. The first call opens the runtime. */
    const Runtime *(*calls)(void);

    /* `image` is PTX text or a module's image. It must outlive the library unless it is text. */
    cudaError_t (*load)(const void *image, LoadedImage **library);

    /* The same for text that calls NVIDIA's device runtime, whose fat binary is given. */
    cudaError_t (*load_linked)(const char *text, const void *runtime, LoadedImage **library);

    /* Compiles it for the current context, which otherwise waits until a kernel is needed. */
    cudaError_t (*compile)(LoadedImage *library);
    void (*unload)(LoadedImage *library);
    cudaError_t (*find_kernel)(LoadedImage *library, const char *name, const void **handle);
    cudaError_t (*find_variable)(LoadedImage *library, const char *name, bool is_managed,
                                 Extent *extent);

    /* Adds the kernels of a library that has no PTX to the registry. */
    cudaError_t (*list_kernels)(LoadedImage *library, Module *module);
    cudaError_t (*function_of)(const void *handle, cudaFunction_t *function);

    /* For memory that was allocated past us, such as by cuBLAS or the driver API. */
    bool (*find_allocation)(uint64_t address, Extent *extent);

    /* As Engine.enter_context. Null where the caller has told the real driver itself. */
    void (*enter_context)(ContextRef context, void *handle);

    /* Waits for all of a context's work, in a thread that has no other use. */
    cudaError_t (*await_context)(ContextRef context, void *handle);
} Platform;

const Platform *nvidia_platform(void);
const Platform *mock_platform(const Engine *(*start_mock)(const Observer *));
