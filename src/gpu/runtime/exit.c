#include "gpu/runtime/exit.h"

#include "base/thread.h"
#include "gpu/runtime/faults.h"
#include "gpu/runtime/launch_log.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

/* We cannot see whether a GPU's kernel is working or spinning, and the process must still end. */
#define LONGEST_WAIT_SECONDS 20

static atomic_bool has_begun, were_finished = true;
static atomic_uint awaited_launches;
static pid_t watcher;
static sem_t finished;
static _Atomic cudaError_t outcome;

/* A created context may have been given work through its stream, from another. */
static void wait_for_devices(void *unused) {
    (void)unused;
    for (size_t slot = 0; slot < CONTEXT_SLOTS; slot++) {
        const GpuDevice *device = device_in_slot(slot);
        if (!device->has_launched && !device->handle) continue;
        cudaError_t error =
            platform->await_context((ContextRef){device->number, device->context}, device->handle);
        if (error) outcome = error;
    }
    sem_post(&finished);
}

static void show_progress(uint64_t started) {
    engine_lock();
    GpuLaunch *last = launch_latest();
    if (last) launch_hold(last);
    engine_unlock();
    if (last) observer->progress(&last->facts, NULL, 0, clock_now() - started);
    engine_lock();
    launch_release(last);
    engine_unlock();
}

static bool wait_a_second(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec++;
    return TEMP_FAILURE_RETRY(sem_clockwait(&finished, CLOCK_MONOTONIC, &deadline)) == 0;
}

static bool wait_for_kernels(void) {
    uint64_t started = clock_now();
    outcome = cudaSuccess;
    if (!thread_start("culprit-exit", wait_for_devices, NULL)) return false;
    for (int second = 0; second < LONGEST_WAIT_SECONDS; second++) {
        if (wait_a_second()) return true;
        faults_collect(cudaSuccess);
        show_progress(started);
    }
    return false;
}

bool exit_finish_kernels(bool is_final) {
    if (watcher != getpid() || (is_final && atomic_exchange(&has_begun, true)))
        return were_finished;
    if (were_finished && launches_so_far() > 0) were_finished = wait_for_kernels();
    faults_collect(outcome);
    return were_finished;
}

static void finish_before_runtime(void) {
    exit_finish_kernels(true);
}

void exit_watch(void) {
    if (watcher) return;
    watcher = getpid();
    sem_init(&finished, 0, 0);
    atexit(finish_before_runtime);
}

bool exit_has_begun(void) {
    return has_begun;
}

void exit_note_wait(uint32_t launches) {
    awaited_launches = launches;
}

bool exit_is_early(void) {
    return watcher == getpid() && awaited_launches != launches_so_far();
}
