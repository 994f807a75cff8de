// After a failed quick test the kernel must go on as if each access had been judged by itself.
#include "scenario.cuh"

template <typename T> static T *uploaded(std::vector<T> values) {
    T *memory = unwritten<T>(values.size());
    EXPECT_OK(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyDefault));
    return memory;
}

__global__ void add_three(int *sum, const int *values, const int *start) {
    const int *at = values + *start;
    int first = at[0];
    int second = at[1];
    int third = at[2]; // expect: out-of-bounds
    *sum = first + second + third;
}

SCENARIO(last_of_a_batch_reads_zero) {
    int *sum = zeroed();
    add_three<<<1, 1>>>(sum, uploaded<int>({1, 20, 300, 4000}), uploaded<int>({fixed ? 1 : 2}));
    EXPECT(value_at(sum) == (fixed ? 4320 : 4300));
}

__global__ void hop(int *trail, const int *next, int rounds) {
    int at = 0, digits = 0;
#pragma unroll 4
    for (int i = 0; i < rounds; i++) {
        at = next[at]; // expect: out-of-bounds
        digits = digits * 10 + at;
    }
    *trail = digits;
}

SCENARIO(chain_of_loads_starts_over) {
    int *trail = zeroed();
    hop<<<1, 1>>>(trail, uploaded<int>({1, fixed ? 2 : 3, 0}), 8);
    EXPECT(value_at(trail) == (fixed ? 12012012 : 13013013));
}

struct Node {
    const Node *next;
    long value;
};

__global__ void walk(long *digits, const Node *const *head) {
    long seen = 0;
    for (const Node *node = *head; node; node = node->next)
        seen = seen * 10 + node->value; // expect: out-of-bounds
    *digits = seen;
}

SCENARIO(list_goes_through_several_allocations) {
    Node *near = unwritten<Node>(2), *last = (Node *)zeroed<long>(fixed ? 2 : 1);
    Node *far = uploaded<Node>({{near + 1, 2}});
    Node both[] = {{far, 1}, {last, 3}};
    EXPECT_OK(cudaMemcpy(near, both, sizeof both, cudaMemcpyDefault));
    long *digits = zeroed<long>();
    walk<<<1, 1>>>(digits, uploaded<const Node *>({near}));
    EXPECT(value_at(digits) == 1230);
}

__global__ void mark(int *marks, const long *index) {
    marks[*index] = 1; // expect: out-of-bounds
}

SCENARIO(offset_lands_inside_another_allocation) {
    // severity: warning
    int *marks = zeroed(32), *other = zeroed(32);
    mark<<<1, 1>>>(marks, uploaded<long>({other - marks + (fixed ? 0 : 3)}));
}

constexpr size_t kPage = 65536;

__global__ void fill_rows(char *rows, size_t pitch, int last) {
    if (blockIdx.x <= last) rows[blockIdx.x * pitch + threadIdx.x] = 1; // expect: out-of-bounds
}

SCENARIO(last_row_is_the_start_of_the_next_allocation) {
    // severity: warning
    char *pages = (char *)aligned_alloc(kPage, 2 * kPage), *rows;
    EXPECT_OK(cudaHostRegister(pages, kPage, cudaHostRegisterMapped));
    EXPECT_OK(cudaHostRegister(pages + kPage, kPage, cudaHostRegisterMapped));
    EXPECT_OK(cudaHostGetDevicePointer(&rows, pages, 0));
    fill_rows<<<9, 32>>>(rows, kPage / 8, fixed ? 7 : 8);
}
