#include "protection/libc.h"

#include "base/imports.h"
#include "protection/opaque_calls.h"
#include "protection/protection.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

/* What _FORTIFY_SOURCE makes of the calls that fill a buffer of known size. */
ssize_t __read_chk(int file, void *buffer, size_t size, size_t room);
ssize_t __pread_chk(int file, void *buffer, size_t size, off_t at, size_t room);
ssize_t __recv_chk(int file, void *buffer, size_t size, size_t room, int flags);
size_t __fread_chk(void *buffer, size_t room, size_t size, size_t count, FILE *file);

#define IN(buffer, size) warden->visit_buffer(buffer, size, BUFFER_FOR_SYSTEM)
#define OUT(buffer, size) warden->visit_buffer(buffer, size, BUFFER_FOR_SYSTEM | BUFFER_WRITTEN)

/* CALL(result, name, parameters, arguments) */
#define PLAIN_CALLS(CALL)                                                                          \
    CALL(ssize_t, read, (int file, void *to, size_t size), (file, OUT(to, size), size))            \
    CALL(ssize_t, __read_chk, (int file, void *to, size_t size, size_t room),                      \
         (file, OUT(to, size), size, room))                                                        \
    CALL(ssize_t, write, (int file, const void *from, size_t size), (file, IN(from, size), size))  \
    CALL(ssize_t, pread, (int file, void *to, size_t size, off_t at),                              \
         (file, OUT(to, size), size, at))                                                          \
    CALL(ssize_t, pwrite, (int file, const void *from, size_t size, off_t at),                     \
         (file, IN(from, size), size, at))                                                         \
    CALL(ssize_t, recv, (int file, void *to, size_t size, int flags),                              \
         (file, OUT(to, size), size, flags))                                                       \
    CALL(ssize_t, send, (int file, const void *from, size_t size, int flags),                      \
         (file, IN(from, size), size, flags))                                                      \
    CALL(ssize_t, recvfrom,                                                                        \
         (int file, void *to, size_t size, int flags, struct sockaddr *peer, socklen_t *length),   \
         (file, OUT(to, size), size, flags, peer, length))                                         \
    CALL(ssize_t, sendto,                                                                          \
         (int file, const void *from, size_t size, int flags, const struct sockaddr *peer,         \
          socklen_t length),                                                                       \
         (file, IN(from, size), size, flags, peer, length))                                        \
    CALL(ssize_t, __pread_chk, (int file, void *to, size_t size, off_t at, size_t room),           \
         (file, OUT(to, size), size, at, room))                                                    \
    CALL(ssize_t, __recv_chk, (int file, void *to, size_t size, size_t room, int flags),           \
         (file, OUT(to, size), size, room, flags))                                                 \
    CALL(ssize_t, getrandom, (void *to, size_t size, unsigned flags),                              \
         (OUT(to, size), size, flags))                                                             \
    CALL(size_t, fread, (void *to, size_t size, size_t count, FILE *file),                         \
         (OUT(to, size * count), size, count, file))                                               \
    CALL(size_t, fread_unlocked, (void *to, size_t size, size_t count, FILE *file),                \
         (OUT(to, size * count), size, count, file))                                               \
    CALL(size_t, __fread_chk, (void *to, size_t room, size_t size, size_t count, FILE *file),      \
         (OUT(to, size * count), room, size, count, file))                                         \
    CALL(size_t, fwrite, (const void *from, size_t size, size_t count, FILE *file),                \
         (IN(from, size * count), size, count, file))                                              \
    CALL(size_t, fwrite_unlocked, (const void *from, size_t size, size_t count, FILE *file),       \
         (IN(from, size * count), size, count, file))

/* A handler of the program's may make one call within another. */
static _Thread_local volatile unsigned calls_under_way;

static void end_call(void) {
    if (--calls_under_way == 0 && warden->return_buffers) warden->return_buffers();
}

#define DEFINE(Result, name, parameters, arguments)                                                \
    static Result watched_##name parameters {                                                      \
        calls_under_way++;                                                                         \
        Result result = (name)arguments;                                                           \
        end_call();                                                                                \
        return result;                                                                             \
    }

PLAIN_CALLS(DEFINE)

static void *watched_memmove(void *to, const void *from, size_t size) {
    const void *source = warden->visit_buffer(from, size, BUFFER_READ);
    memmove(warden->visit_buffer(to, size, BUFFER_WRITTEN), source, size);
    return to;
}

static void *watched_memset(void *to, int value, size_t size) {
    memset(warden->visit_buffer(to, size, BUFFER_WRITTEN), value, size);
    return to;
}

/* A list that is too long is passed on as it is, for the system to refuse. */
static const struct iovec *visit_parts(const struct iovec *parts, size_t count, bool writes,
                                       struct iovec visited[IOV_MAX]) {
    if (!parts || count > IOV_MAX) return parts;
    for (size_t i = 0; i < count; i++)
        visited[i] = (struct iovec){(writes ? OUT(parts[i].iov_base, parts[i].iov_len)
                                            : IN(parts[i].iov_base, parts[i].iov_len)),
                                    parts[i].iov_len};
    return visited;
}

#define PARTS(parts, count, writes) visit_parts(parts, count, writes, (struct iovec[IOV_MAX]){0})

#define VECTOR_CALLS(CALL)                                                                         \
    CALL(ssize_t, readv, (int file, const struct iovec *parts, int count),                         \
         (file, PARTS(parts, count, true), count))                                                 \
    CALL(ssize_t, writev, (int file, const struct iovec *parts, int count),                        \
         (file, PARTS(parts, count, false), count))                                                \
    CALL(ssize_t, preadv, (int file, const struct iovec *parts, int count, off_t at),              \
         (file, PARTS(parts, count, true), count, at))                                             \
    CALL(ssize_t, preadv2, (int file, const struct iovec *parts, int count, off_t at, int flags),  \
         (file, PARTS(parts, count, true), count, at, flags))                                      \
    CALL(ssize_t, pwritev2, (int file, const struct iovec *parts, int count, off_t at, int flags), \
         (file, PARTS(parts, count, false), count, at, flags))                                     \
    CALL(ssize_t, pwritev, (int file, const struct iovec *parts, int count, off_t at),             \
         (file, PARTS(parts, count, false), count, at))

VECTOR_CALLS(DEFINE)

static ssize_t watched_sendmsg(int file, const struct msghdr *message, int flags) {
    struct msghdr visited = *message;
    calls_under_way++;
    visited.msg_iov = (struct iovec *)PARTS(message->msg_iov, message->msg_iovlen, false);
    ssize_t size = sendmsg(file, &visited, flags);
    end_call();
    return size;
}

static ssize_t watched_recvmsg(int file, struct msghdr *message, int flags) {
    struct iovec *parts = message->msg_iov;
    calls_under_way++;
    message->msg_iov = (struct iovec *)PARTS(parts, message->msg_iovlen, true);
    ssize_t size = recvmsg(file, message, flags);
    message->msg_iov = parts;
    end_call();
    return size;
}

void libc_redirect_copies(void) {
    imports_add("memcpy", (AnyFunction)watched_memmove);
    imports_add("memmove", (AnyFunction)watched_memmove);
    imports_add("memset", (AnyFunction)watched_memset);
}

void libc_redirect_system_calls(void) {
#define ENTRY(Result, name, parameters, arguments) {#name, (AnyFunction)watched_##name},
    static const struct {
        const char *name;
        AnyFunction replacement;
    } calls[] = {{"sendmsg", (AnyFunction)watched_sendmsg},
                 {"recvmsg", (AnyFunction)watched_recvmsg},
                 {"pread64", (AnyFunction)watched_pread},
                 {"pwrite64", (AnyFunction)watched_pwrite},
                 {"preadv64", (AnyFunction)watched_preadv},
                 {"pwritev64", (AnyFunction)watched_pwritev},
                 {"preadv64v2", (AnyFunction)watched_preadv2},
                 {"pwritev64v2", (AnyFunction)watched_pwritev2},
                 {"__pread64_chk", (AnyFunction)watched___pread_chk},
                 PLAIN_CALLS(ENTRY) VECTOR_CALLS(ENTRY)};
    for (size_t i = 0; i < COUNT_OF(calls); i++) imports_add(calls[i].name, calls[i].replacement);
    opaque_calls_redirect();
}
