#include "check/calls/error_log.h"

#include "base/lock.h"
#include "base/settings.h"
#include "base/text.h"
#include "check/calls/rules.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* The driver documents 100 entries, in 25,600 bytes. */
#define KEPT_LINES 100
#define LINE_SIZE 256

static const char gap_line[] = "[CUDA][W] earlier messages were left out\n";

typedef struct LogCallback {
    cudaLogsCallback_t callback;
    void *data;
    uintptr_t handle;
} LogCallback;

static struct {
    pthread_mutex_t lock;
    char lines[KEPT_LINES][LINE_SIZE]; /* line n is at n % KEPT_LINES */
    cudaLogIterator count;
    ARRAY(LogCallback) listeners; /* by rising handle */
    uintptr_t last_handle;
} book = {.lock = PTHREAD_MUTEX_INITIALIZER};

FORK_SAFE_LOCK(book.lock)

static void write_line(const char *message) {
    struct timespec now;
    struct tm local;
    clock_gettime(CLOCK_REALTIME, &now);
    localtime_r(&now.tv_sec, &local);
    lock();
    char *line = book.lines[book.count++ % KEPT_LINES];
    snprintf(line, LINE_SIZE - 1, "[%02d:%02d:%02d.%03ld][%d][CUDA][E][%s] %s", local.tm_hour,
             local.tm_min, local.tm_sec, now.tv_nsec / 1000000, gettid(), current_call.name,
             message);
    memcpy(line + strlen(line), "\n", sizeof "\n");
    unlock();
}

/* The lock is not held during a callback, which may unregister itself. */
static bool next_listener(LogCallback *listener) {
    lock();
    size_t i = 0;
    while (i < book.listeners.count && book.listeners.items[i].handle <= listener->handle) i++;
    bool is_found = i < book.listeners.count;
    if (is_found) *listener = book.listeners.items[i];
    unlock();
    return is_found;
}

void error_log_add(const char *parameter, const char *reason) {
    static _Thread_local bool is_in_callback;
    if (real_driver_is_used()) return;
    char *message =
        parameter && parameter[0] ? heap_printf("%s: %s", parameter, reason) : heap_strdup(reason);
    write_line(message);
    if (!is_in_callback) {
        Call interrupted = current_call;
        is_in_callback = true;
        for (LogCallback listener = {0}; next_listener(&listener);)
            listener.callback(listener.data, cudaLogLevelError, message, strlen(message));
        is_in_callback = false;
        current_call = interrupted;
    }
    free(message);
}

static cudaError_t refuse(const char *parameter, const char *fault) {
    return call_refuse(cudaErrorInvalidValue, REFUSED_ARGUMENT, parameter, "it %s", fault);
}

cudaError_t check_cudaLogsRegisterCallback(cudaLogsCallback_t callbackFunc, void *userData,
                                           cudaLogsCallbackHandle *callback_out) {
    if (real_driver_is_used())
        return engine_calls.cudaLogsRegisterCallback(callbackFunc, userData, callback_out);
    if (!callbackFunc) return refuse("callbackFunc", "must not be null");
    lock();
    uintptr_t handle = ++book.last_handle;
    ARRAY_PUSH(&book.listeners, (LogCallback){callbackFunc, userData, handle});
    unlock();
    if (callback_out) *callback_out = (cudaLogsCallbackHandle)handle;
    return cudaSuccess;
}

cudaError_t check_cudaLogsUnregisterCallback(cudaLogsCallbackHandle callback) {
    if (real_driver_is_used()) return engine_calls.cudaLogsUnregisterCallback(callback);
    lock();
    size_t kept = 0, count = book.listeners.count;
    for (size_t i = 0; i < count; i++) {
        if (book.listeners.items[i].handle != (uintptr_t)callback)
            book.listeners.items[kept++] = book.listeners.items[i];
    }
    book.listeners.count = kept;
    unlock();
    return kept < count ? cudaSuccess : refuse("callback", "is not registered");
}

cudaError_t check_cudaLogsCurrent(cudaLogIterator *iterator_out, unsigned flags) {
    if (real_driver_is_used()) return engine_calls.cudaLogsCurrent(iterator_out, flags);
    if (!iterator_out) return refuse("iterator_out", "must not be null");
    if (flags) return refuse("flags", "must be 0");
    lock();
    *iterator_out = book.count;
    unlock();
    return cudaSuccess;
}

/* The newest lines from `*next` on that fit in `room` bytes. False if there are some and none fits;
 * otherwise `*next` moves past them. */
static bool read_lines(cudaLogIterator *next, size_t room, Text *text) {
    lock();
    cudaLogIterator wanted = min_u64(*next, book.count), first = book.count;
    for (; first > wanted && book.count - first < KEPT_LINES; first--) {
        size_t length = strlen(book.lines[(first - 1) % KEPT_LINES]);
        if (length > room) break;
        room -= length;
    }
    bool fits = first == wanted || first < book.count;
    if (fits && first > wanted && room >= strlen(gap_line)) text_add(text, gap_line);
    for (; first < book.count; first++) text_add(text, book.lines[first % KEPT_LINES]);
    if (fits) *next = book.count;
    unlock();
    return fits;
}

cudaError_t check_cudaLogsDumpToMemory(cudaLogIterator *iterator, char *buffer, size_t *size,
                                       unsigned flags) {
    if (real_driver_is_used())
        return engine_calls.cudaLogsDumpToMemory(iterator, buffer, size, flags);
    if (!buffer || !size) return refuse(buffer ? "size" : "buffer", "must not be null");
    if (flags) return refuse("flags", "must be 0");
    Text text = {0};
    cudaLogIterator oldest = 0;
    bool fits = *size > 0 && read_lines(iterator ? iterator : &oldest, *size - 1, &text);
    if (fits) memcpy(buffer, text_string(&text), text.length + 1);
    *size = text.length;
    text_free(&text);
    return fits ? cudaSuccess : refuse("size", "is too small for one message");
}

cudaError_t check_cudaLogsDumpToFile(cudaLogIterator *iterator, const char *pathToFile,
                                     unsigned flags) {
    if (real_driver_is_used()) return engine_calls.cudaLogsDumpToFile(iterator, pathToFile, flags);
    if (!pathToFile) return refuse("pathToFile", "must not be null");
    if (flags) return refuse("flags", "must be 0");
    FILE *file = fopen(pathToFile, "we");
    bool is_written = file != NULL;
    if (file) {
        Text text = {0};
        cudaLogIterator oldest = 0;
        read_lines(iterator ? iterator : &oldest, SIZE_MAX, &text);
        is_written = fputs(text_string(&text), file) != EOF;
        is_written &= fclose(file) == 0;
        text_free(&text);
    }
    if (is_written) return cudaSuccess;
    return call_refuse(cudaErrorInvalidValue, REFUSED_ARGUMENT, "pathToFile",
                       "it cannot be written: %s", strerror(errno));
}
