/* The fork that made this process, if its parent had used CUDA by then. */
#pragma once

#include "check/ledger/life.h"

typedef struct Fork {
    StackId site;   /* STACK_NONE if there was none */
    Step first_use; /* of CUDA, by the parent */
} Fork;

/* For the first call that starts the runtime. */
void forks_note_use(Step step);
bool forks_know_of_use(void);

Fork fork_of_process(void);
