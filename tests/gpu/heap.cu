// Memory from malloc and new in a kernel.
#include "scenario.cuh"

__global__ void fill_block(int count, int *out) {
    int *block = (int *)malloc(8 * sizeof *block);
    for (int i = 0; i < count; i++) block[i] = i; // expect: out-of-bounds
    *out = block[count / 2];
    free(block);
}

SCENARIO(heap_block_overflows) {
    // says: 32 bytes
    fill_block<<<1, 1>>>(fixed ? 8 : 9, zeroed());
}

__global__ void make(int **cells) {
    cells[threadIdx.x] = new int[4]();
}

__global__ void release(int **cells) {
    delete[] cells[threadIdx.x];
}

__global__ void sum(int **cells, int *out) {
    atomicAdd(out, cells[threadIdx.x][1]); // expect: use-after-free
}

SCENARIO(heap_block_is_read_after_its_free) {
    int **cells = unwritten<int *>(4), *out = zeroed();
    make<<<1, 4>>>(cells);
    if (!fixed) release<<<1, 4>>>(cells);
    sum<<<1, 4>>>(cells, out);
}

__global__ void free_early(bool is_early, int *out) {
    volatile int *block = (int *)malloc(sizeof *block);
    *block = 1;
    if (is_early) free((int *)block);
    *out = *block; // expect: use-after-free
}

SCENARIO(thread_reads_what_it_has_freed) {
    free_early<<<1, 1>>>(!fixed, zeroed());
}

__global__ void release_again(int **cells) {
    delete[] cells[threadIdx.x]; // expect: double-free
}

SCENARIO(heap_block_is_freed_twice) {
    int **cells = unwritten<int *>();
    make<<<1, 1>>>(cells);
    if (!fixed) release<<<1, 1>>>(cells);
    release_again<<<1, 1>>>(cells);
}

__global__ void free_argument(int *memory) {
    free(memory); // expect: invalid-free
}

SCENARIO(kernel_frees_the_hosts_allocation) {
    free_argument<<<1, 1>>>(fixed ? nullptr : zeroed());
}

// Each round takes all the heap that it can get, in blocks of another size.
__global__ void exhaust(int *counts) {
    for (int round = 0; round < 3; round++) {
        void **list = nullptr;
        size_t size = round == 1 ? 4000 : 500;
        for (void **block; (block = (void **)malloc(size)); list = block) {
            *block = list;
            ((char *)block)[size - 1] = 1;
            counts[round]++;
        }
        for (void **next; list; list = next) {
            next = (void **)*list;
            free(list);
        }
    }
}

SCENARIO(quarantine_takes_no_room_from_the_heap) {
    EXPECT_OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1 << 20));
    int *counts = zeroed(3);
    exhaust<<<1, 1>>>(counts);
    EXPECT(value_at(counts) > 0 && value_at(counts + 2) == value_at(counts));
}

struct Link {
    long value;
    Link *next;
};

struct Chain {
    long length, capacity;
    Link first; // it does not start its block, so it has no bounds
};

__global__ void make_chain(Link **head, bool frees_last) {
    Link *last = new Link{1, nullptr};
    Chain *chain = new Chain{3, 3, {3, new Link{2, last}}};
    *head = &chain->first;
    if (frees_last) delete last;
}

__global__ void add_up(Link *const *head, long *sum) {
    for (const Link *link = *head; link; link = link->next)
        *sum += link->value; // expect: use-after-free
}

SCENARIO(freed_link_follows_one_without_bounds) {
    Link **head = zeroed<Link *>();
    make_chain<<<1, 1>>>(head, !fixed);
    add_up<<<1, 1>>>(head, zeroed<long>());
}
