#include "check/ledger/forks.h"

#include "report/python.h"

#include <pthread.h>
#include <stdatomic.h>

static Fork own;
static atomic_bool is_used;
static _Thread_local StackId forking_at;

static void before_fork(void) {
    forking_at = python_or_native_stack();
}

static void in_child(void) {
    if (own.site == STACK_NONE) own.site = forking_at;
}

/* The latest handlers run first, so the stack is taken before the others take their locks. */
void forks_note_use(Step step) {
    if (atomic_exchange(&is_used, true)) return;
    own.first_use = step;
    pthread_atfork(before_fork, NULL, in_child);
}

bool forks_know_of_use(void) {
    return is_used;
}

Fork fork_of_process(void) {
    return own;
}
