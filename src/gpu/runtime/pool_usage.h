/* How much of a pool the program has in use, which leaves out what waits in quarantine. The
 * engine's lock is held for these. */
#pragma once

#include "gpu/runtime/objects.h"

/* A pooled object enters the quarantine; and leaves it, to be freed on `stream`. */
void pool_usage_hold(const GpuObject *object);
void pool_usage_free(const GpuObject *object, cudaStream_t stream);

/* Turns CUDA's cudaMemPoolAttrUsedMemCurrent or cudaMemPoolAttrUsedMemHigh into the program's. */
uint64_t pool_usage_now(cudaMemPool_t pool, uint64_t counted);
uint64_t pool_usage_peak(cudaMemPool_t pool, uint64_t counted);

/* The program has reset the peak, or has destroyed the pool. */
void pool_usage_reset_peak(cudaMemPool_t pool);
