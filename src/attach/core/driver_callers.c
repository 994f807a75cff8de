#include "attach/core/driver_callers.h"

#include "api/errors.h"
#include "attach/inspect.h"
#include "attach/vendors.h"
#include "base/heap.h"
#include "base/map.h"
#include "base/text.h"
#include "report/ownership.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

#define RECENT_CALLERS 64

typedef struct KnownCaller {
    const char *path;
    Caller kind;
    bool is_vendors;
} KnownCaller;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static NameMap callers; /* by path */

/* Each runtime has the words for its error codes, and only a runtime has need of these. */
static bool holds_runtime(const ElfFile *file) {
    const char *words = error_string(cudaErrorInsufficientDriver);
    return memmem(file->bytes, file->size, words, strlen(words) + 1) != NULL;
}

static Caller inspect_caller(const char *path) {
    const Vendor *vendor = vendor_of_file(path);
    if (vendor && vendor->call_prefix) return CALLER_PRIVATE_RUNTIME;
    if (vendor || starts_with(basename(path), "libcudart") || object_is_culprit(path)) {
        return CALLER_NVIDIA;
    }
    ElfFile file;
    if (!elf_file_open(&file, path[0] ? path : "/proc/thread-self/exe")) return CALLER_PROGRAM;
    RuntimeLinkage linkage = inspect_elf(&file).linkage;
    Caller caller = CALLER_PROGRAM;
    if (linkage == LINKAGE_TOO_OLD || (linkage == LINKAGE_STRIPPED && holds_runtime(&file))) {
        caller = CALLER_PRIVATE_RUNTIME;
    } else if (linkage == LINKAGE_NONE && holds_runtime(&file)) {
        caller = CALLER_HIDDEN_RUNTIME;
    }
    elf_file_close(&file);
    return caller;
}

static const KnownCaller *look_up(const char *path) {
    size_t length = strlen(path);
    pthread_mutex_lock(&lock);
    KnownCaller *known = name_map_get(&callers, path, length);
    if (!known) {
        known = HEAP_NEW(KnownCaller);
        *known =
            (KnownCaller){heap_strdup(path), inspect_caller(path), vendor_of_file(path) != NULL};
        name_map_put(&callers, known->path, length, known);
    }
    pthread_mutex_unlock(&lock);
    return known;
}

/* Null for code that is in no file. */
static const KnownCaller *known_at(uintptr_t return_address) {
    static const KnownCaller *_Atomic recent[RECENT_CALLERS];
    struct dl_find_object object;
    if (_dl_find_object((void *)return_address, &object) != 0) return NULL;
    const char *path = object.dlfo_link_map->l_name;
    size_t slot = hash_u64((uintptr_t)path) % RECENT_CALLERS;
    const KnownCaller *known = recent[slot];
    if (!known || strcmp(known->path, path) != 0) recent[slot] = known = look_up(path);
    return known;
}

Caller caller_at(uintptr_t return_address) {
    const KnownCaller *known = known_at(return_address);
    return known ? known->kind : CALLER_PROGRAM;
}

bool caller_is_vendors(uintptr_t return_address) {
    const KnownCaller *known = known_at(return_address);
    return known && known->is_vendors;
}
