// What guards cost in kernels that do little but an access that cannot be proved safe.
#include "measure.h"

#include <random>
#include <vector>

constexpr int kCount = 1 << 24, kBlock = 256, kBlocks = kCount / kBlock;

template <class T> static T *upload(const std::vector<T> &values) {
    T *memory;
    check(cudaMalloc(&memory, values.size() * sizeof(T)));
    check(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return memory;
}

static int *random_below(int limit, int count = kCount) {
    std::mt19937 random(1);
    std::vector<int> values(count);
    for (int &value : values) value = random() % limit;
    return upload(values);
}

template <class Launch> static void measure(const char *name, int times, Launch launch) {
    printf("%s %.3f\n", name, best_milliseconds(times, launch));
    fflush(stdout);
}

__device__ int thread_number() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

__global__ void gather(float *out, const float *table, const int *index) {
    out[thread_number()] = table[index[thread_number()]];
}

__global__ void scatter_add(float *bins, const int *index) {
    atomicAdd(&bins[index[thread_number()]], 1.0f);
}

__global__ void search(int *out, const int *sorted, int count, const int *keys) {
    int key = keys[thread_number()], low = 0, high = count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    out[thread_number()] = low;
}

__global__ void shared_table(int *out, const int *table, const int *in) {
    __shared__ int cached[kBlock];
    cached[threadIdx.x] = table[threadIdx.x];
    __syncthreads();
    int value = in[thread_number()];
    for (int i = 0; i < 64; i++) value = cached[value];
    out[thread_number()] = value;
}

struct Arrays {
    float *out;
    const float *a, *b;
};

__global__ void loaded_pointers(const Arrays *arrays) {
    int i = thread_number();
    arrays->out[i] = arrays->a[i] + arrays->b[i];
}

struct Node {
    const Node *next;
    long value;
};

__global__ void chase(int *out, const Node *nodes) {
    const Node *node = &nodes[thread_number() % 4096];
    long sum = 0;
    for (int i = 0; i < 32; i++, node = node->next) sum += node->value;
    out[thread_number()] = sum;
}

__device__ __noinline__ float blend(const float *a, const float *b, int i) {
    return a[i] * 0.5f + b[i];
}

__global__ void calls(float *out, const float *a, const float *b) {
    out[thread_number()] = blend(a, b, thread_number());
}

static Node *ring_of_nodes(int count) {
    std::vector<Node> nodes(count);
    Node *memory = upload(nodes);
    for (int i = 0; i < count; i++) nodes[i] = {memory + (i + 32) % count, i};
    check(cudaMemcpy(memory, nodes.data(), count * sizeof(Node), cudaMemcpyHostToDevice));
    return memory;
}

int main() {
    std::vector<float> ones(kCount, 1);
    float *out = upload(ones), *a = upload(ones), *b = upload(ones);
    int *index = random_below(1 << 20), *small = random_below(kBlock), *result = random_below(1);
    std::vector<int> rising(1 << 20);
    for (size_t i = 0; i < rising.size(); i++) rising[i] = i;
    int *sorted = upload(rising);
    Arrays *arrays = upload(std::vector<Arrays>{{out, a, b}});
    Node *nodes = ring_of_nodes(4096);

    measure("gather", 10, [&](int) { gather<<<kBlocks, kBlock>>>(out, a, index); });
    measure("scatter_add", 10, [&](int) { scatter_add<<<kBlocks, kBlock>>>(out, index); });
    measure("bisect", 2, [&](int) { search<<<kBlocks, kBlock>>>(result, sorted, 1 << 20, index); });
    measure("shared_table", 5,
            [&](int) { shared_table<<<kBlocks, kBlock>>>(result, small, small); });
    measure("loaded_pointers", 10, [&](int) { loaded_pointers<<<kBlocks, kBlock>>>(arrays); });
    measure("chase", 5, [&](int) { chase<<<kBlocks, kBlock>>>(result, nodes); });
    measure("calls", 10, [&](int) { calls<<<kBlocks, kBlock>>>(out, a, b); });
}
