/* The calls of libc that hand the system memory in ways that we do not follow. A correct program
 * must never get EFAULT from our protection, so what they may be given is watched no more. */
#pragma once

/* From the next imports_refresh on. */
void opaque_calls_redirect(void);
