// A kernel launches one that is chosen when it runs.
#include "scenario.cuh"

__global__ void set(int *value) {
    *value = 1;
}

__global__ void clear(int *value) {
    *value = 0;
}

__device__ void (*steps[])(int *) = {clear, set};

__global__ void take_step(int *value, int step) {
    steps[step]<<<1, 1>>>(value);
}

SCENARIO(step) {
    int *value = zeroed();
    take_step<<<1, 1>>>(value, 1);
    EXPECT(value_at(value) == 1);
}
