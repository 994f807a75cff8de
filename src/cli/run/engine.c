#include "cli/run/engine.h"

#include "cli/output/console.h"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#define GPU_DEFAULT_CHECKS (CHECK_CALLS | CHECK_BOUNDS | CHECK_SYNC)

typedef enum GpuState { GPU_USABLE, GPU_NO_DRIVER, GPU_NO_DEVICE } GpuState;

static GpuState ask_driver(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    int (*start)(unsigned flags) = driver ? dlsym(driver, "cuInit") : NULL;
    int (*count_devices)(int *count) = driver ? dlsym(driver, "cuDeviceGetCount") : NULL;
    if (!start || !count_devices) return GPU_NO_DRIVER;
    int count;
    return start(0) == 0 && count_devices(&count) == 0 && count > 0 ? GPU_USABLE : GPU_NO_DEVICE;
}

/* The driver is asked in a child, so that its threads and its hold on the devices end there. A
 * machine with none of its device files, the second being WSL's, is not asked at all. */
static GpuState find_gpu(void) {
    if (access("/dev/nvidiactl", F_OK) != 0 && access("/dev/dxg", F_OK) != 0) return GPU_NO_DRIVER;
    int status;
    pid_t child = fork();
    if (child == 0) _exit(ask_driver());
    if (child < 0 || waitpid(child, &status, 0) != child || !WIFEXITED(status))
        return GPU_NO_DEVICE;
    return (GpuState)WEXITSTATUS(status);
}

/* The first thing asked for that only virtual devices have, or null. */
static const char *needs_cpu(const Settings *settings) {
    if (settings->schedule) return "--schedule";
    if (settings->device) return "--device";
    if (settings->gpu_memory) return "--gpu-memory";
    return settings->tier != TIER_AUTO ? "--tier" : NULL;
}

/* What was asked for by name and is not checked in full must be said. */
static void fit_checks_to_gpu(Settings *settings, unsigned named) {
    if (named & CHECK_INIT)
        say_note(
            "on a real GPU, init does not check shared memory or accesses that no proof covers, "
            "and takes all memory for written after work that it cannot follow; --engine cpu "
            "checks all");
    if (named & CHECK_RACES)
        say_note("on a real GPU, races does not check graphs, the host's use of managed memory, "
                 "atomics, called "
                 "functions or all threads of a large launch; "
                 "--engine cpu checks all");
    if (named & CHECK_FLOATS)
        say_note("on a real GPU, floats does not follow called functions, local memory, packed "
                 "values, matrix instructions or libraries; --engine cpu checks all");
    settings->checks &= named | GPU_DEFAULT_CHECKS;

    /* The other checks of kernels stand on the guards and their proofs. */
    if (settings->checks & ~CHECK_CALLS) settings->checks |= CHECK_BOUNDS;
}

bool engine_choose(Settings *settings, unsigned checks_named) {
    if (settings->engine == ENGINE_CPU) return true;
    GpuState gpu = debug_enabled("mock") ? GPU_USABLE : find_gpu();
    if (gpu != GPU_USABLE && settings->engine == ENGINE_GPU) {
        say_error("--engine gpu found %s; --engine cpu needs no GPU",
                  gpu == GPU_NO_DRIVER ? "no NVIDIA driver on this machine"
                                       : "a driver but no usable device (see nvidia-smi, and "
                                         "CUDA_VISIBLE_DEVICES)");
        return false;
    }
    settings->engine = gpu == GPU_USABLE ? ENGINE_GPU : ENGINE_CPU;
    if (settings->engine == ENGINE_CPU) return true;

    fit_checks_to_gpu(settings, checks_named);
    const char *option = needs_cpu(settings);
    if (option) say_error("%s cannot be had on a real GPU; add --engine cpu", option);
    return !option;
}
