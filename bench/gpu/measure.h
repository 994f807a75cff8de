// Timing for the programs of this folder.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

static void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    fprintf(stderr, "%s\n", cudaGetErrorString(error));
    exit(2);
}

template <class Launch> static double milliseconds(int times, Launch launch) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < times; i++) launch(i);
    check(cudaDeviceSynchronize());
    std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
    return taken.count();
}

// The best of seven rounds, after one that compiles.
template <class Launch> static double best_milliseconds(int times, Launch launch) {
    double best = milliseconds(times, launch);
    for (int round = 0; round < 7; round++) best = std::min(best, milliseconds(times, launch));
    return best;
}
