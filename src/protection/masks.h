/* A fault in a thread that blocks SIGSEGV kills the process, and servers block every signal in
 * their workers. So while pages may be protected, the program's masks never hold that one. */
#pragma once

#include <stdbool.h>

/* For the calling thread, and for every mask that is set after the next imports_refresh. */
void masks_keep_faults_open(void);

/* As one may that started before that call. Slow. */
bool masks_any_thread_blocks_faults(void);
