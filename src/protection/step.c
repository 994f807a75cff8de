#include "protection/step.h"

#include "arch/faults.h"
#include "protection/status.h"

#include <errno.h>
#include <signal.h>
#include <ucontext.h>

/* One instruction may touch several pages, and faults on each. */
#define MAX_CALLS 4

typedef struct HostStep {
    AfterStep *after;
    uint64_t arguments[MAX_CALLS];
    unsigned count;
} HostStep;

static _Thread_local HostStep step;
static struct sigaction program_action;

static void pass_on(int signal_number, siginfo_t *info, void *context) {
    if (program_action.sa_handler == SIG_IGN) return;
    if (program_action.sa_handler == SIG_DFL) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
    } else if (program_action.sa_flags & SA_SIGINFO) {
        program_action.sa_sigaction(signal_number, info, context);
    } else {
        program_action.sa_handler(signal_number);
    }
}

static void on_trap(int signal_number, siginfo_t *info, void *context) {
    if (step.count == 0) {
        pass_on(signal_number, info, context);
        return;
    }
    int program_errno = errno;
    arch_end_step(context);
    while (step.count) step.after(step.arguments[--step.count]);
    errno = program_errno;
}

/* The program may have put in a handler of its own since the last step. */
static void take_trap_signal(void) {
    struct sigaction ours = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, previous;
    if (sigaction(SIGTRAP, &ours, &previous) == 0 && previous.sa_sigaction != on_trap)
        program_action = previous;
}

static bool is_debugged(void) {
    static _Thread_local enum { UNKNOWN, YES, NO } answer;
    if (answer == UNKNOWN)
        answer = status_number("/proc/thread-self/status", "TracerPid:", 10) ? YES : NO;
    return answer == YES;
}

void step_once(void *context, AfterStep *after, uint64_t argument) {
    ucontext_t *interrupted = context;
    if (step.count == MAX_CALLS || sigismember(&interrupted->uc_sigmask, SIGTRAP) || is_debugged())
        return;
    take_trap_signal();
    if (!arch_begin_step(interrupted)) return;
    step.after = after;
    step.arguments[step.count++] = argument;
}
