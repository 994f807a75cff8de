/* Finds the PTX in an image, chooses among its architectures, and parses and links it. */
#include "ptx/image.h"

#include "base/text.h"
#include "ptx/cubin/cubin.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

typedef struct ImageLoader {
    Arena arena;
    uint32_t architecture;
    bool is_strict; /* no PTX stands in for machine code */
    bool only_chooses;
    const FatbinEntry *first_taken;
    PtxTexts texts;
    FatbinEntries held;
    const FatbinEntry *chosen; /* the PTX of a fat binary that is no link of several */
    PtxLoadFailure *failure;
} ImageLoader;

static bool refuse(ImageLoader *loader, PtxLoadStatus status) {
    loader->failure->status = status;
    return false;
}

static bool check(ImageLoader *loader, const char *problem) {
    if (!problem) return true;
    snprintf(loader->failure->error.message, sizeof loader->failure->error.message, "%s", problem);
    return refuse(loader, PTX_LOAD_BAD_IMAGE);
}

static bool can_run(uint32_t device, const FatbinEntry *entry) {
    if (device == PTX_ANY_ARCHITECTURE) return true;
    if (entry->suffix == 'a') return entry->architecture == device;
    bool is_bound_to_family = entry->kind == FATBIN_CUBIN || entry->suffix == 'f';
    if (is_bound_to_family && entry->architecture / 10 != device / 10) return false;
    return entry->architecture <= device;
}

static bool can_run_any(uint32_t device, const FatbinEntries *entries) {
    for (size_t i = 0; i < entries->count; i++) {
        if (can_run(device, &entries->items[i])) return true;
    }
    return false;
}

/* Of what the device can run the newest is best, and of the rest the oldest. Between sm_90 and
 * sm_90a, a particular device takes what was made for it alone. */
static bool is_better(uint32_t device, const FatbinEntry *entry, const FatbinEntry *best) {
    bool runs = can_run(device, entry);
    if (runs != can_run(device, best)) return runs;
    if (entry->architecture != best->architecture) {
        return runs == (entry->architecture > best->architecture);
    }
    return (entry->suffix != '\0') == (runs && device != PTX_ANY_ARCHITECTURE);
}

static const FatbinEntry *choose(uint32_t device, const FatbinEntries *entries, FatbinKind kind) {
    const FatbinEntry *best = NULL;
    for (size_t i = 0; i < entries->count; i++) {
        const FatbinEntry *entry = &entries->items[i];
        if (entry->kind == kind && (!best || is_better(device, entry, best))) best = entry;
    }
    return best;
}

/* Machine code that the device runs comes before any PTX, so its own PTX is best. */
static const FatbinEntry *choose_ptx(uint32_t device, const FatbinEntries *entries,
                                     const FatbinEntries *cubins) {
    const FatbinEntry *cubin = choose(device, cubins, FATBIN_CUBIN);
    bool runs_cubin = cubin && device != PTX_ANY_ARCHITECTURE && can_run(device, cubin);
    for (size_t i = 0; runs_cubin && i < entries->count; i++) {
        const FatbinEntry *entry = &entries->items[i];
        if (entry->kind == FATBIN_PTX && entry->architecture == cubin->architecture &&
            entry->suffix == cubin->suffix)
            return entry;
    }
    return choose(device, entries, FATBIN_PTX);
}

static void add_text(ImageLoader *loader, Bytes bytes) {
    const char *chars = (const char *)bytes.data;
    size_t length = strnlen(chars, min_u64(bytes.size, PTX_MAX_TEXT_SIZE + 1));
    ARENA_PUSH(&loader->arena, &loader->texts, (PtxText){chars, length});
}

static bool add_entry(ImageLoader *loader, const FatbinEntry *entry) {
    if (loader->is_strict && !can_run(loader->architecture, entry)) {
        return refuse(loader, PTX_LOAD_TOO_NEW);
    }
    if (!loader->first_taken) loader->first_taken = entry;
    if (loader->only_chooses) return true;
    Bytes contents;
    if (!check(loader, fatbin_unpack(&loader->arena, entry, &contents))) return false;
    add_text(loader, contents);
    return true;
}

static bool add_cubin(ImageLoader *loader, Bytes cubin) {
    FatbinEntry entry = {.kind = FATBIN_CUBIN, .stored = cubin};
    const char *problem = cubin_read(&loader->arena, cubin, &entry.architecture, &loader->texts);
    if (!check(loader, problem)) return false;
    if (loader->held.count == 0) ARENA_PUSH(&loader->arena, &loader->held, entry);
    return true;
}

static bool add_fatbin(ImageLoader *loader, Bytes fatbin) {
    if (!check(loader, fatbin_list(&loader->arena, fatbin, &loader->held))) return false;
    loader->chosen = choose_ptx(loader->architecture, &loader->held, &loader->held);
    return !loader->chosen || add_entry(loader, loader->chosen);
}

/* A program that loads machine code at run time may have no way to ask for PTX instead. */
static bool add_loaded_fatbin(ImageLoader *loader, Bytes fatbin) {
    if (!add_fatbin(loader, fatbin)) return false;
    const FatbinEntry *cubin = choose(loader->architecture, &loader->held, FATBIN_CUBIN);
    if (loader->texts.count > 0 || !cubin) return true;
    Bytes contents;
    return check(loader, fatbin_unpack(&loader->arena, cubin, &contents)) &&
           add_cubin(loader, contents);
}

/* A link for virtual architectures alone gives no machine code, and then the program's own objects
 * have none either. */
static bool find_newest_linked(ImageLoader *loader, const FatbinWrapper *wrapper, uint32_t *limit) {
    const FatbinEntry *cubin = choose(PTX_ANY_ARCHITECTURE, &loader->held, FATBIN_CUBIN);
    uint32_t newest = cubin ? cubin->architecture : 0;
    for (const void *const *object = wrapper->objects; !cubin && *object; object++) {
        FatbinEntries entries = {0};
        if (!check(loader, fatbin_list(&loader->arena, (Bytes){*object, UNKNOWN_SIZE}, &entries)))
            return false;
        const FatbinEntry *ptx = choose(PTX_ANY_ARCHITECTURE, &entries, FATBIN_PTX);
        if (ptx && !choose(PTX_ANY_ARCHITECTURE, &entries, FATBIN_CUBIN))
            newest = max_u64(newest, ptx->architecture);
    }
    *limit = newest ? newest : UINT32_MAX;
    return true;
}

/* NVIDIA's device runtime is among the objects, with PTX only for an architecture newer than any
 * that the program was linked for. It is left out, so calls into it stay extern. */
static bool add_linked_objects(ImageLoader *loader, const FatbinWrapper *wrapper) {
    Bytes linked = {wrapper->fatbin, UNKNOWN_SIZE};
    if (!check(loader, fatbin_list(&loader->arena, linked, &loader->held))) return false;
    uint32_t limit;
    if (!find_newest_linked(loader, wrapper, &limit)) return false;

    for (const void *const *object = wrapper->objects; *object; object++) {
        FatbinEntries entries = {0};
        Bytes fatbin = {*object, UNKNOWN_SIZE};
        if (!check(loader, fatbin_list(&loader->arena, fatbin, &entries))) return false;
        const FatbinEntry *ptx =
            choose_ptx(min_u64(loader->architecture, limit), &entries, &loader->held);
        if (!ptx || ptx->architecture > limit) continue;
        ARENA_PUSH(&loader->arena, &loader->held, *ptx);
        if (!add_entry(loader, ptx)) return false;
    }
    return true;
}

static bool add_wrapper(ImageLoader *loader, const FatbinWrapper *wrapper) {
    if (wrapper->version == FATBIN_WRAPPER_LINKED && wrapper->objects && wrapper->objects[0]) {
        return add_linked_objects(loader, wrapper);
    }
    return add_fatbin(loader, (Bytes){wrapper->fatbin, UNKNOWN_SIZE});
}

/* Stops at the first byte that differs, since a text may be shorter than the magic number. */
static bool has_magic(Bytes image, const void *magic) {
    const size_t size = sizeof(uint32_t);
    return image.size >= size && strncmp((const char *)image.data, magic, size) == 0;
}

static bool add_image(ImageLoader *loader, Bytes image) {
    if (image.size == UNKNOWN_SIZE && has_magic(image, &(uint32_t){FATBIN_WRAPPER_MAGIC})) {
        return add_wrapper(loader, (const void *)image.data);
    }
    if (has_magic(image, &(uint32_t){FATBIN_MAGIC})) return add_loaded_fatbin(loader, image);
    if (has_magic(image, ELFMAG)) return add_cubin(loader, image);
    add_text(loader, image);
    return true;
}

static const void *find_device_runtime(ImageLoader *loader, const FatbinWrapper *wrapper) {
    uint32_t limit;
    if (wrapper->version != FATBIN_WRAPPER_LINKED || !wrapper->objects ||
        fatbin_list(&loader->arena, (Bytes){wrapper->fatbin, UNKNOWN_SIZE}, &loader->held) ||
        !find_newest_linked(loader, wrapper, &limit))
        return NULL;
    for (const void *const *object = wrapper->objects; *object; object++) {
        FatbinEntries entries = {0};
        if (fatbin_list(&loader->arena, (Bytes){*object, UNKNOWN_SIZE}, &entries)) return NULL;
        const FatbinEntry *ptx = choose(limit, &entries, FATBIN_PTX);
        if (ptx && ptx->architecture > limit) return *object;
    }
    return NULL;
}

const void *ptx_image_device_runtime(const void *image) {
    if (!has_magic((Bytes){image, UNKNOWN_SIZE}, &(uint32_t){FATBIN_WRAPPER_MAGIC})) return NULL;
    ImageLoader loader = {.failure = &(PtxLoadFailure){0}};
    const void *runtime = find_device_runtime(&loader, image);
    arena_release(&loader.arena);
    return runtime;
}

size_t ptx_image_size(const void *image) {
    Bytes bytes = {image, UNKNOWN_SIZE};
    if (has_magic(bytes, &(uint32_t){FATBIN_WRAPPER_MAGIC})) return sizeof(FatbinWrapper);
    if (has_magic(bytes, &(uint32_t){FATBIN_MAGIC})) return fatbin_size(bytes);
    return has_magic(bytes, ELFMAG) ? cubin_size(bytes) : strlen(image) + 1;
}

bool ptx_image_is_text(const void *image) {
    Bytes bytes = {image, UNKNOWN_SIZE};
    return !has_magic(bytes, &(uint32_t){FATBIN_WRAPPER_MAGIC}) &&
           !has_magic(bytes, &(uint32_t){FATBIN_MAGIC}) && !has_magic(bytes, ELFMAG);
}

bool ptx_image_fits(const void *bytes, size_t size) {
    Bytes image = {bytes, size};
    if (has_magic(image, &(uint32_t){FATBIN_MAGIC})) return fatbin_size(image) > 0;
    if (has_magic(image, ELFMAG)) return cubin_size(image) > 0;
    return size >= sizeof(uint32_t) && !has_magic(image, &(uint32_t){FATBIN_WRAPPER_MAGIC});
}

static void describe_kind(Text *text, const FatbinEntries *held, FatbinKind kind) {
    for (size_t i = 0; i < held->count && text->length < sizeof(PtxLoadFailure); i++) {
        const FatbinEntry *entry = &held->items[i];
        if (entry->kind != kind) continue;
        char name[32];
        snprintf(name, sizeof name, "%s_%u%.1s, ", kind == FATBIN_PTX ? "compute" : "sm",
                 entry->architecture, &entry->suffix);
        if (!strstr(text_string(text), name)) text_add(text, name);
    }
}

static void describe_held(const ImageLoader *loader) {
    Text text = {0};
    describe_kind(&text, &loader->held, FATBIN_CUBIN);
    describe_kind(&text, &loader->held, FATBIN_PTX);
    int length = text.length > 0 ? (int)(text.length - strlen(", ")) : 0;
    snprintf(loader->failure->held, sizeof loader->failure->held, "%.*s", length,
             text_string(&text));
    text_free(&text);
}

static bool check_architecture(ImageLoader *loader) {
    if (loader->held.count == 0 || can_run_any(loader->architecture, &loader->held)) return true;
    return refuse(loader, PTX_LOAD_TOO_NEW);
}

/* Plain text says what it is for only once it is parsed. */
static bool check_target(ImageLoader *loader, const PtxModule *module) {
    if (loader->held.count > 0 || !module->target) return true;
    char last = module->target[strlen(module->target) - 1];
    FatbinEntry entry = {.kind = FATBIN_PTX,
                         .architecture = module->architecture,
                         .suffix = last == 'a' || last == 'f' ? last : '\0'};
    ARENA_PUSH(&loader->arena, &loader->held, entry);
    return check_architecture(loader);
}

static PtxModule *load(ImageLoader *loader, Bytes image) {
    if (!add_image(loader, image) || !check_architecture(loader)) return NULL;
    if (loader->texts.count == 0 && loader->held.count > 0) {
        refuse(loader, PTX_LOAD_NO_PTX);
        return NULL;
    }
    PtxModule *module =
        ptx_parse_and_link(loader->texts.items, loader->texts.count, &loader->failure->error);
    if (!module) refuse(loader, PTX_LOAD_BAD_PTX);
    if (!module || check_target(loader, module)) return module;
    ptx_module_free(module);
    return NULL;
}

static PtxModule *load_and_describe(ImageLoader loader, Bytes image) {
    *loader.failure = (PtxLoadFailure){.status = PTX_LOADED};
    PtxModule *module = load(&loader, image);
    describe_held(&loader);
    arena_release(&loader.arena);
    return module;
}

PtxModule *ptx_load_bytes(const void *bytes, size_t size, uint32_t architecture,
                          PtxLoadFailure *failure) {
    ImageLoader loader = {.architecture = architecture, .failure = failure};
    return load_and_describe(loader, (Bytes){bytes, size});
}

PtxModule *ptx_load_image(const void *image, uint32_t architecture, PtxLoadFailure *failure) {
    return ptx_load_bytes(image, UNKNOWN_SIZE, architecture, failure);
}

PtxModule *ptx_load_image_strictly(const void *image, uint32_t architecture,
                                   PtxLoadFailure *failure) {
    ImageLoader loader = {.architecture = architecture, .is_strict = true, .failure = failure};
    return load_and_describe(loader, (Bytes){image, UNKNOWN_SIZE});
}

ImageCode ptx_image_code(Arena *arena, const void *image, uint32_t architecture) {
    PtxLoadFailure failure;
    ImageLoader loader = {.arena = *arena, .architecture = architecture, .failure = &failure};
    bool is_read = add_image(&loader, (Bytes){image, UNKNOWN_SIZE});
    *arena = loader.arena;
    ImageCode code = {.options = ""};
    if (!is_read) return code;

    const FatbinEntry *cubin = choose(architecture, &loader.held, FATBIN_CUBIN);
    if (cubin && can_run(architecture, cubin)) {
        if (fatbin_unpack(arena, cubin, &code.cubin)) code.cubin = (Bytes){0};
    } else if (loader.chosen || (loader.held.count == 0 && loader.texts.count == 1)) {
        code.text = loader.texts.items[0];
        Bytes options = loader.chosen ? loader.chosen->options : (Bytes){0};
        if (options.size)
            code.options = arena_strndup(arena, (const char *)options.data, options.size);
    }
    return code;
}

/* As in `arch=compute_80,code=sm_86`, machine code may come from an older architecture's PTX. */
static uint32_t compiled_for(Arena *arena, const FatbinEntry *cubin, const FatbinEntry *ptx) {
    Bytes contents;
    if (cubin->architecture <= ptx->architecture || fatbin_unpack(arena, cubin, &contents))
        return cubin->architecture;
    uint32_t source = cubin_virtual_architecture(arena, contents);
    return source ? source : cubin->architecture;
}

ImageMatch ptx_image_match(const void *image, uint32_t architecture) {
    PtxLoadFailure failure;
    ImageLoader loader = {.architecture = architecture, .only_chooses = true, .failure = &failure};
    Bytes bytes = {image, UNKNOWN_SIZE};
    if (has_magic(bytes, &(uint32_t){FATBIN_WRAPPER_MAGIC})) add_wrapper(&loader, image);
    if (has_magic(bytes, &(uint32_t){FATBIN_MAGIC})) add_fatbin(&loader, bytes);

    const FatbinEntry *ptx = loader.first_taken;
    const FatbinEntry *cubin = choose(architecture, &loader.held, FATBIN_CUBIN);
    ImageMatch match = {.ptx = ptx ? ptx->architecture : 0};
    if (ptx && cubin && can_run(architecture, cubin)) {
        match.device = compiled_for(&loader.arena, cubin, ptx);
        match.is_same = match.device == match.ptx && (cubin->suffix == 'a') == (ptx->suffix == 'a');
    } else if (ptx && can_run(architecture, ptx)) {
        match = (ImageMatch){ptx->architecture, ptx->architecture, true};
    }
    arena_release(&loader.arena);
    return match;
}
