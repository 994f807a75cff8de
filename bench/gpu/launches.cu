// Prints the microseconds that a launch of one thread takes.
#include "measure.h"

constexpr int kLaunches = 10000;

template <class Launch> static void measure(const char *name, Launch launch) {
    printf("%s %.3f\n", name, best_milliseconds(kLaunches, launch) * 1000 / kLaunches);
}

__global__ void empty() {}

__global__ void touch(int *values, int index) {
    values[index] = index;
}

int main() {
    int *values;
    check(cudaMalloc(&values, kLaunches * sizeof *values));
    measure("launch_empty", [&](int) { empty<<<1, 1>>>(); });
    measure("launch_same", [&](int) { touch<<<1, 1>>>(values, 0); });
    measure("launch_changing", [&](int i) { touch<<<1, 1>>>(values, i); });

    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    measure("launch_in_stream", [&](int) { touch<<<1, 1, 0, stream>>>(values, 0); });
}
