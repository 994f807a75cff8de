/* What all of the engine's calls share. */
#pragma once

#include "gpu/platform/platform.h"

/* A file implements cudaFoo by defining gpu_cudaFoo. Any other call goes straight on. */
#define API(name, parameters, arguments, twin) cudaError_t gpu_##name parameters;
#include "api/entries.def"

#define TRY(call)                                                                                  \
    do {                                                                                           \
        cudaError_t failure = (call);                                                              \
        if (failure != cudaSuccess) return failure;                                                \
    } while (0)

extern const Platform *platform;
extern const Observer *observer;

static inline const Runtime *cuda(void) {
    return platform->calls();
}

/* One lock guards the engine's records. It is not held while a call of the program's waits. */
void engine_lock(void);
void engine_unlock(void);

/* Brackets CUDA calls of our own, which a stream capture in progress would otherwise forbid. */
enum cudaStreamCaptureMode own_calls_begin(void);
void own_calls_end(enum cudaStreamCaptureMode mode);

int current_device(void);
bool is_being_captured(cudaStream_t stream);

static inline void *pointer_to(uint64_t address) {
    return (void *)(uintptr_t)address;
}
