/* Each export is replaced by a few instructions that name it and jump to one interceptor. So it
 * makes no difference how the program found the library, or how it finds the function. */
#include "attach/core/vendor_calls.h"

#include "api/unseen.h"
#include "attach/core.h"
#include "attach/core/driver_callers.h"
#include "attach/vendors.h"
#include "base/exports.h"
#include "base/fatal.h"
#include "base/settings.h"
#include "base/text.h"
#include "libraries/call.h"
#include "libraries/prototypes.h"
#include "report/ownership.h"

#include <string.h>
#include <sys/mman.h>

#define THUNK_AREA_SIZE (64 * KIB)

/* NVIDIA's libraries call one another, with handles and memory that we never saw made. */
static bool is_among_libraries(void *caller) {
    if (library_is_calling_out) return true;
    return settings()->engine == ENGINE_GPU && caller_is_vendors((uintptr_t)caller);
}

static CallResult intercept(const void *identity, const CallFrame *frame, void *caller) {
    const LibraryExport *export = identity;
    bool is_undeclared = !export->prototype && settings()->engine == ENGINE_GPU;
    bool is_inner = export->real && is_among_libraries(caller);
    if (is_inner || (export->real && is_undeclared)) {
        /* They may call each other's private functions at any time, as when they are loaded. */
        if (!library_is_calling_out && !(is_inner && is_undeclared)) unseen_work_expect();
        return call_frame_invoke(export->real, frame);
    }
    culprit_core.enter(export->name, false);
    return library_call(export, frame);
}

/* The dynamic linker's lock is held: libraries are adopted as they are loaded. */
static AnyFunction new_thunk(const LibraryExport *export) {
    static Thunk *next;
    static size_t room;
    if (room == 0) {
        next = mmap(NULL, THUNK_AREA_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (next == MAP_FAILED) fatal("cannot map memory to intercept %s", export->symbol);
        room = THUNK_AREA_SIZE / sizeof *next;
    }
    *next = (Thunk){.receive = intercept, .identity = export};
    thunk_write_code(next);
    room--;
    return (AnyFunction)next++;
}

/* Calls with one of these in their name only deal in text or host structs. */
static bool needs_no_gpu(const char *symbol) {
    static const char *const words[] = {"String",      "Name", "Version",
                                        "GetProperty", "Desc", "printf"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(symbol, words[i])) return true;
    return false;
}

/* A library that has started in a call that we follow may go on in one that our headers lack: a
 * newer one, or one of cublas.h. A thunk cannot return a complex dot product of the latter. */
static bool is_ours_without_prototype(const char *symbol) {
    const Vendor *vendor = vendor_of_call(symbol);
    if (!vendor || needs_no_gpu(symbol)) return false;
    return settings()->engine != ENGINE_GPU || (prototypes_exist_for(vendor->title) &&
                                                !strstr(symbol, "dotu") && !strstr(symbol, "dotc"));
}

/* Macros in the headers add the `_v2`. */
static const char *spelling(Arena *arena, const char *symbol) {
    const char *suffix = strstr(symbol, "_v2");
    if (!suffix) return symbol;
    return arena_printf(arena, "%.*s%s", (int)(suffix - symbol), symbol, suffix + strlen("_v2"));
}

typedef struct Adoption {
    const Vendor *vendor;
    bool is_stand_in;
    int major_version;
} Adoption;

static AnyFunction choose(const char *symbol, AnyFunction function, void *context) {
    static Arena exports;
    const Adoption *adoption = context;
    if (starts_with(symbol, "_")) return NULL; /* _init and _fini */
    const Prototype *prototype = prototype_find(symbol);
    if (!prototype && !adoption->is_stand_in && !is_ours_without_prototype(symbol)) return NULL;
    symbol = arena_strdup(&exports, symbol);
    LibraryExport export = {
        .symbol = symbol,
        .name = spelling(&exports, symbol),
        .real = adoption->is_stand_in ? NULL : function,
        .vendor = adoption->vendor->title,
        .unsupported = adoption->vendor->failure,
        .major_version = adoption->major_version,
        .prototype = prototype,
    };
    return new_thunk(arena_copy(&exports, &export, sizeof export));
}

void vendor_calls_adopt(const LoadedObject *library) {
    const char *version = strstr(object_soname(library), ".so.");
    Adoption adoption = {
        .vendor = vendor_of_file(library->dlpi_name),
        .is_stand_in = object_is_culprit(library->dlpi_name),
        .major_version = version ? atoi(version + strlen(".so.")) : 0,
    };
    exports_redirect(library, choose, &adoption);
}
