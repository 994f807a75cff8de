/* CUDA's peak is read and started anew whenever the quarantine's share changes. So that share is
 * the same throughout each peak, and can be taken off it. */
#include "gpu/runtime/pool_usage.h"

#include "base/heap.h"
#include "base/map.h"

typedef struct PoolUsage {
    uint64_t held;
    uint64_t earlier_peak;
} PoolUsage;

static Map pools;

uint64_t pool_usage_now(cudaMemPool_t pool, uint64_t counted) {
    const PoolUsage *usage = map_get(&pools, (uintptr_t)pool);
    return usage ? counted - min_u64(counted, usage->held) : counted;
}

uint64_t pool_usage_peak(cudaMemPool_t pool, uint64_t counted) {
    const PoolUsage *usage = map_get(&pools, (uintptr_t)pool);
    return max_u64(pool_usage_now(pool, counted), usage ? usage->earlier_peak : 0);
}

static PoolUsage *keep_peak(cudaMemPool_t pool) {
    PoolUsage *usage = map_get(&pools, (uintptr_t)pool);
    if (!usage) map_put(&pools, (uintptr_t)pool, usage = HEAP_NEW(PoolUsage));
    uint64_t counted = 0;
    cuda()->cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &counted);
    usage->earlier_peak = pool_usage_peak(pool, counted);
    return usage;
}

static void restart_peak(cudaMemPool_t pool) {
    cuda()->cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &(uint64_t){0});
}

void pool_usage_hold(const GpuObject *object) {
    if (!object->pool) return;
    keep_peak(object->pool)->held += object->size;
    restart_peak(object->pool);
}

void pool_usage_free(const GpuObject *object, cudaStream_t stream) {
    if (object->pool) keep_peak(object->pool)->held -= object->size;
    cuda()->cudaFreeAsync(pointer_to(object->range.base), stream);
    if (object->pool) restart_peak(object->pool);
}

void pool_usage_reset_peak(cudaMemPool_t pool) {
    PoolUsage *usage = map_get(&pools, (uintptr_t)pool);
    if (usage) usage->earlier_peak = 0;
    if (usage && usage->held == 0) free(map_remove(&pools, (uintptr_t)pool));
}
