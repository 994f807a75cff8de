// One long kernel whose every load needs a guard of its own, for the time that compiling takes.
// Prints the milliseconds of its first launch.
#include "measure.h"

constexpr int kStages = 400, kCount = 1024;

__global__ void run(unsigned *out, const unsigned *in) {
    unsigned sum = threadIdx.x;
#pragma unroll
    for (int stage = 0; stage < kStages; stage++) {
        for (int round = 0; round < 5; round++)
            sum = (sum ^ sum >> (7 + round)) * 2654435761u + stage;
        if (sum % 4 == 0) sum += in[in[sum / 4 % kCount]];
    }
    out[threadIdx.x] = sum;
}

int main() {
    unsigned *in, *out;
    check(cudaMalloc(&in, kCount * sizeof *in));
    check(cudaMalloc(&out, kCount * sizeof *out));
    check(cudaMemset(in, 0, kCount * sizeof *in));
    printf("first_launch %.3f\n", milliseconds(1, [&](int) { run<<<1, kCount>>>(out, in); }));
}
