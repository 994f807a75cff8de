/* Looks where the dynamic linker would have: along the library path, then in its cache. */
#include "attach/core/real_driver.h"

#include "arch/arch.h"
#include "base/fatal.h"
#include "report/file.h"
#include "report/ownership.h"

#include <dlfcn.h>
#include <string.h>

#define LINKER_CACHE "/etc/ld.so.cache"
#define LARGEST_LINKER_CACHE (64 * MIB)

/* One for another architecture fails to open, as it would have for the dynamic linker. */
static void *try_path(const char *path) {
    return object_is_culprit(path) ? NULL : dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

static void *search_folders(const char *folders) {
    void *driver = NULL;
    while (folders && *folders && !driver) {
        int length = (int)strcspn(folders, ":;");
        char *path = heap_printf("%.*s/" DRIVER_FILE, length, folders);
        if (length > 0) driver = try_path(path);
        free(path);
        folders += length + (folders[length] != '\0');
    }
    return driver;
}

/* Whatever its version, the cache holds each library's path as a string. */
static void *search_cache(void) {
    Text cache = {0};
    void *driver = NULL;
    file_read(LINKER_CACHE, LARGEST_LINKER_CACHE, &cache);
    for (size_t at = 0; at < cache.length && !driver; at += strlen(cache.chars + at) + 1) {
        const char *path = cache.chars + at;
        if (path[0] == '/' && ends_with(path, "/" DRIVER_FILE)) driver = try_path(path);
    }
    text_free(&cache);
    return driver;
}

static void *open_driver(void) {
    void *driver = search_folders(getenv("LD_LIBRARY_PATH"));
    if (!driver) driver = search_cache();
    if (!driver) driver = search_folders("/usr/lib/" ARCH_MULTIARCH ":/usr/lib64:/usr/lib");
    if (!driver)
        fatal("cannot find NVIDIA's driver, " DRIVER_FILE "; without one, use --engine cpu");
    return driver;
}

/* No lock: opening a library twice is harmless. */
AnyFunction real_driver_function(const char *symbol) {
    static void *_Atomic driver;
    if (!driver) driver = open_driver();
    return (AnyFunction)dlsym(driver, symbol);
}
