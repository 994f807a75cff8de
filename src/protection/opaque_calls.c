#include "protection/opaque_calls.h"

#include "base/imports.h"
#include "protection/protection.h"

#include <aio.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef uintptr_t CallWord;

/* Each of these takes at most seven integers or pointers, which are passed alike whatever their
 * type. */
typedef CallWord OpaqueFunction(CallWord a, CallWord b, CallWord c, CallWord d, CallWord e,
                                CallWord f, CallWord g);

/* Any of the arguments may be a buffer. */
/* clang-format off */
#define DIRECT_CALLS(CALL)                                                                         \
    CALL(ioctl) CALL(fputs) CALL(fputs_unlocked) CALL(puts) CALL(setvbuf) CALL(setbuf)             \
    CALL(getentropy) CALL(mq_send) CALL(mq_receive) CALL(mq_timedsend) CALL(mq_timedreceive)       \
    CALL(msgsnd) CALL(msgrcv) CALL(__recvfrom_chk) CALL(__fread_unlocked_chk) CALL(mlock)          \
    CALL(mprotect) CALL(ibv_reg_mr)
/* clang-format on */

/* CALL(name, what finds its buffers): they are behind other pointers. */
/* clang-format off */
#define INDIRECT_CALLS(CALL)                                                                       \
    CALL(aio_read, lend_request(a, LIO_READ)) CALL(aio_read64, lend_request(a, LIO_READ))          \
    CALL(aio_write, lend_request(a, LIO_WRITE)) CALL(aio_write64, lend_request(a, LIO_WRITE))      \
    CALL(lio_listio, lend_requests(b, c)) CALL(lio_listio64, lend_requests(b, c))                  \
    CALL(sendmmsg, lend_to(SYS_sendmmsg, a, b, c)) CALL(recvmmsg, lend_to(SYS_recvmmsg, a, b, c))  \
    CALL(vmsplice, lend_to(SYS_vmsplice, a, b, c)) CALL(io_submit, lend_to(SYS_io_submit, a, b, c)) \
    CALL(process_vm_readv, lend_to(SYS_process_vm_readv, a, b, c))                                 \
    CALL(process_vm_writev, lend_to(SYS_process_vm_writev, a, b, c))                               \
    CALL(io_uring_queue_init, give_up()) CALL(io_uring_queue_init_params, give_up())               \
    CALL(io_uring_submit, give_up()) CALL(io_uring_submit_and_wait, give_up())                     \
    CALL(io_uring_register_buffers, give_up()) CALL(syscall, lend_to(a, b, c, d))
/* clang-format on */

static void visit_arguments(const CallWord *arguments, size_t count) {
    for (size_t i = 0; i < count; i++) warden->visit_unknown_use(arguments[i]);
}

/* The system gets the buffer itself, and may use it after the call has returned. */
static void lend(CallWord buffer, size_t size, bool is_written) {
    warden->visit_buffer((const void *)buffer, size, is_written ? BUFFER_WRITTEN : BUFFER_READ);
    warden->visit_unknown_use(buffer);
}

static void lend_parts(CallWord list, CallWord count, bool is_written) {
    const struct iovec *parts = (const void *)list;
    for (size_t i = 0; parts && (int)count <= IOV_MAX && (int)i < (int)count; i++)
        lend((CallWord)parts[i].iov_base, parts[i].iov_len, is_written);
}

static void lend_message(const struct msghdr *message, bool is_written) {
    if (message) lend_parts((CallWord)message->msg_iov, message->msg_iovlen, is_written);
}

/* libc's threads for this block SIGSEGV but never touch a buffer, so the look at all threads'
 * masks must come before them. */
static void lend_request(CallWord address, int operation) {
    protection_listen();
    const struct aiocb *request = (const void *)address;
    if (request && operation != LIO_NOP)
        lend((CallWord)request->aio_buf, request->aio_nbytes, operation == LIO_READ);
}

static void lend_requests(CallWord list, CallWord count) {
    const struct aiocb *const *requests = (const void *)list;
    for (int i = 0; requests && i < (int)count; i++)
        if (requests[i]) lend_request((CallWord)requests[i], requests[i]->aio_lio_opcode);
}

static void lend_kernel_requests(const struct iocb *const *requests, long count) {
    for (long i = 0; requests && i < count && requests[i]; i++) {
        const struct iocb *request = requests[i];
        int command = request->aio_lio_opcode;
        if (command == IOCB_CMD_PREAD || command == IOCB_CMD_PWRITE)
            lend(request->aio_buf, request->aio_nbytes, command == IOCB_CMD_PREAD);
        if (command == IOCB_CMD_PREADV || command == IOCB_CMD_PWRITEV)
            lend_parts(request->aio_buf, request->aio_nbytes, command == IOCB_CMD_PREADV);
    }
}

/* The kernel finds a ring's requests without any call that we see. */
static void give_up(void) {
    int program_errno = errno;
    protection_note_ring();
    errno = program_errno;
}

static void lend_to(CallWord system_call, CallWord a, CallWord b, CallWord c) {
    visit_arguments((const CallWord[]){a, b, c}, 3);
    switch (system_call) {
    case SYS_readv:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_process_vm_readv: lend_parts(b, c, true); break;
    case SYS_writev:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_process_vm_writev:
    case SYS_vmsplice: lend_parts(b, c, false); break;
    case SYS_sendmsg:
    case SYS_recvmsg: lend_message((const void *)b, system_call == SYS_recvmsg); break;
    case SYS_sendmmsg:
    case SYS_recvmmsg:
        for (unsigned i = 0; b && i < (unsigned)c && i < IOV_MAX; i++)
            lend_message(&((const struct mmsghdr *)b)[i].msg_hdr, system_call == SYS_recvmmsg);
        break;
    case SYS_io_submit: lend_kernel_requests((const void *)c, (long)b); break;
    case SYS_io_uring_setup:
    case SYS_io_uring_enter: give_up(); break;
    default: break;
    }
}

#define DEFINE(name, preparation)                                                                  \
    static OpaqueFunction *real_##name;                                                            \
    static CallWord opaque_##name(CallWord a, CallWord b, CallWord c, CallWord d, CallWord e,      \
                                  CallWord f, CallWord g) {                                        \
        preparation;                                                                               \
        return real_##name(a, b, c, d, e, f, g);                                                   \
    }
#define DEFINE_DIRECT(name) DEFINE(name, visit_arguments((const CallWord[]){a, b, c}, 3))

DIRECT_CALLS(DEFINE_DIRECT)
INDIRECT_CALLS(DEFINE)

/* A program that is not position-independent has its own address for a function that it points to,
 * which leads back to the import. */
static void *definition_of(const char *name) {
    void *found = dlsym(RTLD_DEFAULT, name);
    Dl_info object;
    const Elf64_Sym *symbol = NULL;
    if (found) dladdr1(found, &object, (void **)&symbol, RTLD_DL_SYMENT);
    return symbol && symbol->st_shndx == SHN_UNDEF ? dlsym(RTLD_NEXT, name) : found;
}

/* One that no loaded library has is left alone. */
static void redirect(const char *name, OpaqueFunction **real, OpaqueFunction *replacement) {
    *real = (OpaqueFunction *)definition_of(name);
    if (*real) imports_add(name, (AnyFunction)replacement);
}

void opaque_calls_redirect(void) {
#define REDIRECT(name) redirect(#name, &real_##name, opaque_##name);
#define REDIRECT_INDIRECT(name, preparation) REDIRECT(name)
    DIRECT_CALLS(REDIRECT)
    INDIRECT_CALLS(REDIRECT_INDIRECT)
    dlerror();
}
