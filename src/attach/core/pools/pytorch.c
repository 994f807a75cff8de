/* PyTorch's caching allocator tells a "trace tracker" of each tensor's storage, with its exact
 * size. Its interface is C++, so here are the layouts that it passes, by the Itanium ABI. */
#include "attach/core/pools/pools.h"

#include "api/call.h"
#include "attach/elf_file.h"
#include "base/text.h"
#include "check/calls/table.h"
#include "check/pools/pools.h"
#include "check/verdict.h"

#include <errno.h>
#include <string.h>

#define LIBRARY "/libc10_cuda.so"
#define ALLOCATOR "_ZN3c104cuda20CUDACachingAllocator9allocatorE"

/* The parameter's type follows, whose namespace differs between versions. */
#define ATTACH_TRACKER                                                                             \
    "_ZN3c104cuda20CUDACachingAllocator6Native22NativeCachingAllocator"                            \
    "27attachAllocatorTraceTrackerE"

typedef enum Action { ACTION_ALLOC, ACTION_FREE_REQUESTED } Action;

/* The start of c10's TraceEntry. */
typedef struct TraceEntry {
    Action action;
    int8_t device;
    uint64_t address;
    void *context[2];
    cudaStream_t stream;
    uint64_t size;
    uint64_t private_pool[2]; /* zeros for the common one */
} TraceEntry;

/* libstdc++'s std::function<void(const TraceEntry &)>. */
typedef struct AllocatorTracker {
    void *state[2];
    bool (*manage)(void *to, const void *from, int operation);
    void (*invoke)(const void *state, const TraceEntry *entry);
} AllocatorTracker;

static const UserPool pool = {
    .name = "PyTorch",
    .is_framework = true,
    .late_use_help = "a pointer from `data_ptr()` does not keep its tensor alive: hold on to the "
                     "tensor for as long as the pointer is used",
    .unwritten_help = "`torch.empty` does not clear memory: use `torch.zeros`, or check that a "
                      "kernel writes every element first",
    .race_help = "have the later stream wait first, with `stream.wait_stream(other)`, or put both "
                 "into one stream",
    .reuse_help = "PyTorch reuses a freed tensor's memory at once, in the stream that made it: "
                  "call `tensor.record_stream(other)` when another stream uses a tensor, or keep "
                  "the tensor until its own stream has waited for that one",
};

static void report_misfit(void) {
    if (!verdict_wanted(FINDING_UNCHECKED, SEVERITY_ERROR, STACK_NONE, NO_CAUSE)) return;
    Finding *f = finding_new(FINDING_UNCHECKED, STACK_NONE,
                             "Culprit does not understand the pool of this version of PyTorch, so "
                             "its tensors have no bounds of their own");
    finding_help(f, "run with `--no-pools`, or use a version that docs/python.md lists");
    finding_report(f);
}

/* It runs under the allocator's lock, on any thread. */
static void track(const void *state, const TraceEntry *entry) {
    (void)state;
    if (entry->action != ACTION_ALLOC && entry->action != ACTION_FREE_REQUESTED) return;
    int program_errno = errno;
    culprit_core.enter(pool.name, false);
    defer_call_site();
    if (entry->private_pool[0] || entry->private_pool[1]) pool_note_graph_memory(entry->address);
    if (entry->action == ACTION_FREE_REQUESTED)
        pool_take_back(entry->address);
    else if (!pool_hand_out(&pool, entry->address, entry->size, NULL))
        report_misfit();
    errno = program_errno;
}

/* There is no state to copy or destroy. */
static bool manage_nothing(void *to, const void *from, int operation) {
    (void)to, (void)from, (void)operation;
    return false;
}

static int find_library(LoadedObject *object, size_t size, void *found) {
    (void)size;
    *(LoadedObject *)found = *object;
    return ends_with(object->dlpi_name, LIBRARY);
}

static void *find_symbol(const LoadedObject *library, const ElfFile *file, const char *start) {
    ElfSymbols symbols = elf_file_symbols(file, SHT_SYMTAB);
    for (size_t i = 0; i < symbols.count; i++) {
        const char *name = elf_symbol_name(&symbols, &symbols.items[i]);
        if (starts_with(name, start) && !strchr(name, '.'))
            return (void *)(library->dlpi_addr + symbols.items[i].st_value);
    }
    return NULL;
}

bool pytorch_watch_pool(void) {
    LoadedObject library;
    ElfFile file;
    if (!dl_iterate_phdr(find_library, &library) || !elf_file_open(&file, library.dlpi_name))
        return false;
    void **allocator = find_symbol(&library, &file, ALLOCATOR);
    void (*attach)(void *allocator, AllocatorTracker *tracker) =
        find_symbol(&library, &file, ATTACH_TRACKER);
    elf_file_close(&file);
    if (!allocator || !attach) return false;
    attach(*allocator, &(AllocatorTracker){.manage = manage_nothing, .invoke = track});
    return true;
}
