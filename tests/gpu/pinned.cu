// The host's races with queued work on pinned memory, and correct programs that the protection of
// its pages must not disturb.
#include "scenario.cuh"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

constexpr size_t PAGE = 4096;

static cudaStream_t new_stream() {
    cudaStream_t stream;
    EXPECT_OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static int *pinned(size_t count) {
    int *memory;
    EXPECT_OK(cudaMallocHost(&memory, count * sizeof(int)));
    memset(memory, 0, count * sizeof(int));
    return memory;
}

static int peek(const int *word) {
    return *(const volatile int *)word;
}

// ---- Mistakes ----

// says: the host reads, cudaMemcpyAsync returns before
SCENARIO(download_read_too_early) {
    int *host = pinned(1), *data = zeroed(1);
    cudaMemcpyAsync(host, data, 4, cudaMemcpyDeviceToHost); // cite
    if (fixed) EXPECT_OK(cudaStreamSynchronize(0));
    EXPECT(*host == 0); // expect: stream-race
}

// says: the host writes, byte 252
SCENARIO(staging_buffer_refilled) {
    int *host = pinned(64), *data = unwritten(64);
    cudaStream_t stream = new_stream();
    cudaEvent_t uploaded;
    EXPECT_OK(cudaEventCreate(&uploaded));
    for (int step = 0; step < 3; step++) {
        if (fixed) EXPECT_OK(cudaEventSynchronize(uploaded));
        host[63] = step;                                             // expect: stream-race
        cudaMemcpyAsync(data, host, 256, cudaMemcpyDefault, stream); // cite
        EXPECT_OK(cudaEventRecord(uploaded, stream));
        EXPECT(peek(host + 63) == step);
    }
}

SCENARIO(wait_for_an_earlier_event) {
    int *host = pinned(2), *data = zeroed(2);
    cudaStream_t stream = new_stream();
    cudaEvent_t first;
    EXPECT_OK(cudaEventCreate(&first));
    EXPECT_OK(cudaMemcpyAsync(host, data, 4, cudaMemcpyDefault, stream));
    EXPECT_OK(cudaEventRecord(first, stream));
    cudaMemcpyAsync(host + 1, data, 4, cudaMemcpyDefault, stream); // cite
    EXPECT_OK(cudaEventSynchronize(first));
    EXPECT(peek(host) == 0);
    if (fixed) EXPECT_OK(cudaStreamSynchronize(stream));
    EXPECT(host[1] == 0); // expect: stream-race
}

// says: byte 4000
SCENARIO(memcpy_after_a_wait_for_the_wrong_stream) {
    int *host = pinned(2048), *data = zeroed(1), copy[2048];
    cudaStream_t stream = new_stream();
    cudaMemcpyAsync(host + 1000, data, 4, cudaMemcpyDefault, stream); // cite
    EXPECT_OK(cudaStreamSynchronize(fixed ? stream : new_stream()));
    memcpy(copy, host, sizeof copy - fixed); // expect: stream-race
}

SCENARIO(file_read_into_an_upload) {
    int *host = pinned(64), *data = unwritten(64), zeros = open("/dev/zero", O_RDONLY);
    cudaStream_t stream = new_stream();
    for (int step = 0; step < 2; step++) {
        if (fixed) EXPECT_OK(cudaStreamSynchronize(stream));
        EXPECT(read(zeros, host, 256) == 256);                       // expect: stream-race
        cudaMemcpyAsync(data, host, 256, cudaMemcpyDefault, stream); // cite
    }
}

SCENARIO(buffer_read_from_a_file_takes_the_result) {
    int *host = pinned(64), *data = unwritten(64);
    EXPECT(fread(host, 4, 64, fopen("/dev/zero", "r")) == 64);
    EXPECT_OK(cudaMemcpyAsync(data, host, 256, cudaMemcpyDefault));
    cudaMemcpyAsync(host, data, 256, cudaMemcpyDefault); // cite
    if (fixed) EXPECT_OK(cudaDeviceSynchronize());
    EXPECT(host[3] == 0); // expect: stream-race
}

__global__ void fill(int *out) {
    out[grid_thread()] = 1; // cite
}

// says: byte 128, a launch returns before
SCENARIO(host_strays_into_the_part_of_a_kernel) {
    volatile int *host = pinned(64);
    fill<<<1, 32>>>((int *)host + 32);                       // cite
    for (int i = 0; i < (fixed ? 32 : 33); i++) host[i] = i; // expect: stream-race
}

__global__ void twice(const int *in, int *out) {
    out[grid_thread()] = 2 * in[grid_thread()]; // cite
}

SCENARIO(input_of_a_kernel_changed_by_another_thread) {
    int *host = pinned(32);
    twice<<<1, 32>>>(host, unwritten(32)); // cite
    if (fixed) EXPECT_OK(cudaDeviceSynchronize());
    std::thread([=] { host[5] = 1; }).join(); // expect: stream-race
}

SCENARIO(fill_read_too_early) {
    int *host = pinned(3 * PAGE);
    cudaStream_t stream = new_stream();
    cudaMemsetAsync(host + PAGE, 0, PAGE, stream); // cite
    if (fixed) EXPECT_OK(cudaStreamSynchronize(stream));
    EXPECT(host[PAGE] == 0); // expect: stream-race
}

SCENARIO(registered_memory_refilled) {
    int *host = (int *)aligned_alloc(PAGE, 2 * PAGE), *data = unwritten(2 * PAGE);
    memset(host, 0, 2 * PAGE);
    EXPECT_OK(cudaHostRegister(host, 2 * PAGE, cudaHostRegisterDefault));
    cudaMemcpyAsync(data, host, 2 * PAGE, cudaMemcpyDefault); // cite
    if (fixed) EXPECT_OK(cudaDeviceSynchronize());
    host[1500] = 1; // expect: stream-race
    EXPECT_OK(cudaDeviceSynchronize());
    EXPECT_OK(cudaHostUnregister(host));
}

SCENARIO(one_missing_wait_for_two_downloads) {
    int *first = pinned(1), *second = pinned(1), *data = zeroed(1);
    cudaStream_t stream = new_stream();
    cudaMemcpyAsync(first, data, 4, cudaMemcpyDefault, stream); // cite
    cudaMemcpyAsync(second, data, 4, cudaMemcpyDefault, stream);
    if (fixed) EXPECT_OK(cudaStreamSynchronize(stream));
    EXPECT(*first == 0); // expect: stream-race
    EXPECT(*second == 0);
}

SCENARIO(one_of_many_small_allocations) {
    int *hosts[40], *data = zeroed(1);
    for (int *&host : hosts) host = pinned(1);
    cudaMemcpyAsync(hosts[21], data, 4, cudaMemcpyDefault, new_stream()); // cite
    int zeros = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 40; i++)
        if (i != 21) EXPECT(syscall(SYS_read, zeros, hosts[i], 4) == 4);
    EXPECT(*hosts[fixed ? 22 : 21] == 0); // expect: stream-race
}

// ---- No mistake ----

SCENARIO(halves_of_one_buffer_in_turn) {
    const int size = 1500;
    int *host = pinned(2 * size), *data = unwritten(2 * size);
    cudaStream_t streams[] = {new_stream(), new_stream()};
    for (int round = 0; round < 6; round++) {
        int *mine = host + round % 2 * size, *theirs = data + round % 2 * size;
        cudaStream_t stream = streams[round % 2];
        while (cudaStreamQuery(stream) == cudaErrorNotReady) std::this_thread::yield();
        for (int i = 0; i < size; i++) mine[i] += i;
        EXPECT_OK(cudaMemcpyAsync(theirs, mine, size * sizeof(int), cudaMemcpyDefault, stream));
        EXPECT_OK(cudaMemcpyAsync(mine, theirs, size * sizeof(int), cudaMemcpyDefault, stream));
    }
    EXPECT_OK(cudaDeviceSynchronize());
    EXPECT(host[7] == 21 && host[size + 7] == 21);
}

SCENARIO(calls_use_what_is_still_being_downloaded) {
    int *host = pinned(8), *other = pinned(8), *data = unwritten(8), pageable[8];
    cudaStream_t stream = new_stream();
    EXPECT_OK(cudaMemsetAsync(data, 1, 32, stream));
    EXPECT_OK(cudaMemcpyAsync(host, data, 32, cudaMemcpyDefault, stream));
    EXPECT_OK(cudaMemcpyAsync(data, host, 32, cudaMemcpyDefault, stream));
    EXPECT_OK(cudaMemcpyAsync(pageable, host, 32, cudaMemcpyDefault, stream));
    EXPECT(pageable[7] == 0x01010101 && host[7] == 0x01010101);
    EXPECT_OK(cudaMemcpyAsync(other, host, 32, cudaMemcpyHostToHost, stream));
    EXPECT(other[7] == 0x01010101);
}

SCENARIO(work_on_registered_memory_while_it_is_protected) {
    int *host = (int *)aligned_alloc(PAGE, 4 * PAGE) + 3, *data = zeroed(PAGE);
    EXPECT_OK(cudaHostRegister(host, 3 * PAGE, cudaHostRegisterDefault));
    cudaStream_t stream = new_stream();
    for (int round = 0; round < 4; round++) {
        EXPECT_OK(cudaMemcpyAsync(host, data, 3 * PAGE, cudaMemcpyDefault, stream));
        twice<<<3, 1024, 0, stream>>>(host, data);
        fill<<<3, 1024, 0, stream>>>(host);
    }
    host[-1] = host[3 * 1024] = 2;
    EXPECT_OK(cudaStreamSynchronize(stream));
    EXPECT(std::count(host, host + 3 * 1024, 1) == 3 * 1024);
    EXPECT_OK(cudaHostUnregister(host));
}

SCENARIO(system_calls_beside_a_download) {
    int *host = pinned(64), *data = zeroed(32), ends[2];
    EXPECT(pipe(ends) == 0);
    std::thread reader([&] { EXPECT(read(ends[0], host + 48, 4) == 4); });
    host[32] = 9;
    EXPECT_OK(cudaMemcpyAsync(host, data, 128, cudaMemcpyDefault, new_stream()));
    EXPECT(write(ends[1], host + 32, 4) == 4);
    reader.join();
    EXPECT(host[48] == 9);
}

SCENARIO(fault_of_the_programs_own_reaches_its_handler) {
    static char *page = (char *)aligned_alloc(PAGE, PAGE);
    static volatile bool was_handled;
    EXPECT_OK(cudaHostRegister(page, PAGE, cudaHostRegisterDefault));
    EXPECT_OK(cudaMemcpyAsync(pinned(1), zeroed(1), 4, cudaMemcpyDefault));
    signal(SIGSEGV, [](int) { was_handled = !mprotect(page, PAGE, PROT_READ | PROT_WRITE); });
    EXPECT(mprotect(page, PAGE, PROT_READ) == 0);
    *(volatile char *)page = 1;
    EXPECT(was_handled);
}

// A system call that takes a path would fail on a protected page.
SCENARIO(pages_are_opened_once_work_is_no_longer_followed) {
    int *host = pinned(2), *data = zeroed(1);
    char *path = strcpy((char *)(host + 1), "/");
    EXPECT_OK(cudaMemcpyAsync(host, data, 4, cudaMemcpyDefault));
    cudaIpcMemHandle_t handle;
    EXPECT_OK(cudaIpcGetMemHandle(&handle, data));
    EXPECT_OK(cudaDeviceSynchronize());
    EXPECT(access(path, F_OK) == 0);
}

SCENARIO(thread_that_blocks_every_signal) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    int *host = pinned(2);
    EXPECT_OK(cudaMemcpyAsync(host, zeroed(1), 4, cudaMemcpyDefault, new_stream()));
    std::thread([=] { host[1] = 1; }).join();
}

SCENARIO(callback_tells_another_thread) {
    int *host = pinned(1), *data = zeroed(1);
    static std::atomic<bool> is_done;
    std::thread consumer([&] {
        while (!is_done) std::this_thread::yield();
        EXPECT(peek(host) == 0);
    });
    cudaStream_t stream = new_stream();
    EXPECT_OK(cudaMemcpyAsync(host, data, 4, cudaMemcpyDefault, stream));
    EXPECT_OK(cudaLaunchHostFunc(
        stream, [](void *word) { is_done = !peek((int *)word); }, host));
    consumer.join();
}

__global__ void raise_flag(int *flag) {
    atomicAdd_system(flag, 1);
}

SCENARIO(kernel_tells_the_host) {
    int *host = pinned(1), *flag = pinned(1), *data = zeroed(1);
    cudaStream_t stream = new_stream();
    EXPECT_OK(cudaMemcpyAsync(host, data, 4, cudaMemcpyDefault, stream));
    raise_flag<<<1, 1, 0, stream>>>(flag);
    while (!peek(flag)) std::this_thread::yield();
    EXPECT(peek(host) == 0);
}

SCENARIO(more_copies_than_are_remembered) {
    int *host = pinned(600), *data = zeroed(1);
    cudaStream_t stream = new_stream();
    for (int i = 0; i < 600; i++)
        EXPECT_OK(cudaMemcpyAsync(host + i, data, 4, cudaMemcpyDefault, stream));
    EXPECT_OK(cudaStreamSynchronize(stream));
    EXPECT(std::count(host, host + 600, 0) == 600);
}

SCENARIO(freed_and_reset_with_copies_queued) {
    for (int round = 0; round < 3; round++) {
        int *host = pinned(1);
        EXPECT_OK(cudaMemcpyAsync(host, zeroed(1), 4, cudaMemcpyDefault, new_stream()));
        EXPECT_OK(round == 1 ? cudaDeviceReset() : cudaFreeHost(host));
    }
}
