/* The program's calls that hand libc a whole buffer. A system call would fail on a protected page
 * instead of faulting, and memcpy would fault for each few bytes. So each buffer is judged as one
 * access, and the warden says where libc can reach it. */
#pragma once

/* Each holds from the next imports_refresh on. */
void libc_redirect_copies(void);
void libc_redirect_system_calls(void);
