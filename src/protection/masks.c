#include "protection/masks.h"

#include "base/imports.h"
#include "protection/status.h"

#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

/* libc blocks every signal for a moment as it starts a thread. */
#define LOOKS 20
#define MICROSECONDS_BETWEEN_LOOKS 1000

static const sigset_t *without_faults(int how, const sigset_t *set, sigset_t *copy) {
    if (!set || how == SIG_UNBLOCK) return set;
    *copy = *set;
    sigdelset(copy, SIGSEGV);
    return copy;
}

static int open_pthread_sigmask(int how, const sigset_t *set, sigset_t *previous) {
    return pthread_sigmask(how, without_faults(how, set, &(sigset_t){0}), previous);
}

static int open_sigprocmask(int how, const sigset_t *set, sigset_t *previous) {
    return sigprocmask(how, without_faults(how, set, &(sigset_t){0}), previous);
}

static int open_attr_setsigmask(pthread_attr_t *attributes, const sigset_t *set) {
    return pthread_attr_setsigmask_np(attributes, without_faults(SIG_SETMASK, set, &(sigset_t){0}));
}

void masks_keep_faults_open(void) {
    sigset_t faults;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
    imports_add("pthread_sigmask", (AnyFunction)open_pthread_sigmask);
    imports_add("sigprocmask", (AnyFunction)open_sigprocmask);
    imports_add("pthread_attr_setsigmask_np", (AnyFunction)open_attr_setsigmask);
}

static bool blocks_faults(const char *status_path) {
    return status_number(status_path, "SigBlk:", 16) >> (SIGSEGV - 1) & 1;
}

static bool keeps_blocking_faults(const char *status_path) {
    for (int look = 0; look < LOOKS; look++, usleep(MICROSECONDS_BETWEEN_LOOKS))
        if (!blocks_faults(status_path)) return false;
    return true;
}

bool masks_any_thread_blocks_faults(void) {
    glob_t threads;
    if (glob("/proc/self/task/*/status", GLOB_NOSORT, NULL, &threads) != 0) return false;
    bool found = false;
    for (size_t i = 0; i < threads.gl_pathc && !found; i++)
        found = keeps_blocking_faults(threads.gl_pathv[i]);
    globfree(&threads);
    return found;
}
