// quarantine device|pool: fills that, frees it all, and fills it again. What waits in quarantine
// must make room.
#include "expect.cuh"

#include <cstdint>
#include <cstring>
#include <vector>

static cudaMemPool_t pool;

static std::vector<void *> fill(size_t piece) {
    std::vector<void *> pieces;
    for (void *memory; (pool ? cudaMallocFromPoolAsync(&memory, piece, pool, 0)
                             : cudaMalloc(&memory, piece)) == cudaSuccess;)
        pieces.push_back(memory);
    EXPECT_ERROR(cudaErrorMemoryAllocation, cudaGetLastError());
    return pieces;
}

static uint64_t counter(cudaMemPoolAttr which) {
    uint64_t bytes;
    EXPECT_OK(cudaMemPoolGetAttribute(pool, which, &bytes));
    return bytes;
}

static void make_pool(size_t size) {
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned};
    properties.location = {cudaMemLocationTypeDevice, 0};
    properties.maxSize = size;
    EXPECT_OK(cudaMemPoolCreate(&pool, &properties));
}

// More passes through the pool than the quarantine holds.
static void count_temporaries(size_t size) {
    uint64_t zero = 0;
    EXPECT_OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &zero));
    for (int i = 0; i < 20; i++) {
        void *memory;
        EXPECT_OK(cudaMallocFromPoolAsync(&memory, size, pool, 0));
        EXPECT(counter(cudaMemPoolAttrUsedMemCurrent) == size);
        EXPECT_OK(cudaFreeAsync(memory, 0));
    }
    EXPECT(counter(cudaMemPoolAttrUsedMemCurrent) == 0);
    EXPECT(counter(cudaMemPoolAttrUsedMemHigh) == size);
}

int main(int argc, char **argv) {
    EXPECT(argc == 2);
    if (!strcmp(argv[1], "pool")) {
        make_pool(512 << 20);
        count_temporaries(32 << 20);
        count_temporaries(1001);
    }
    const size_t piece = (64 << 20) - 4096;
    std::vector<void *> first = fill(piece);
    EXPECT(first.size() > 4);
    for (void *memory : first) EXPECT_OK(pool ? cudaFreeAsync(memory, 0) : cudaFree(memory));
    EXPECT(fill(piece).size() == first.size());
    puts("ok");
}
