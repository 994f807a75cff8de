// One kernel of STAGES stages in a row, each with arithmetic, a guarded load and a divergent
// branch, for how the time and memory of compiling grow.

const int COUNT = 1024;

template <int NUMBER>
__host__ __device__ __forceinline__ unsigned stage(const unsigned *in, unsigned i, unsigned sum) {
    for (int round = 0; round < 5; round++) sum = (sum ^ sum >> (7 + round)) * 2654435761u + NUMBER;
    return sum % 4 ? sum : sum + (in[i + NUMBER] ^ in[sum / 4 % COUNT]);
}

template <int FIRST, int END>
__host__ __device__ __forceinline__ unsigned stages(const unsigned *in, unsigned i, unsigned sum) {
    const int middle = (FIRST + END) / 2;
    if constexpr (middle == FIRST)
        return stage<FIRST>(in, i, sum);
    else
        return stages<middle, END>(in, i, stages<FIRST, middle>(in, i, sum));
}

__global__ void run(unsigned *out, const unsigned *in) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = stages<0, STAGES>(in, i, i);
}

int main() {
    unsigned *in, *out;
    cudaMallocManaged(&in, (COUNT + STAGES) * sizeof *in);
    cudaMallocManaged(&out, COUNT * sizeof *out);
    for (int i = 0; i < COUNT + STAGES; i++) in[i] = i * i;
    run<<<COUNT / 256, 256>>>(out, in);
    cudaDeviceSynchronize();
    return out[77] != stages<0, STAGES>(in, 77, 77);
}
