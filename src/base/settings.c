/* The numbers travel in one variable, as "engine=1 checks=7 ", and each pattern in its own. */
#include "base/settings.h"

#include "base/demangle.h"
#include "base/text.h"

#include <inttypes.h>
#include <pthread.h>
#include <regex.h>
#include <string.h>

#define NUMBERS_VARIABLE "CULPRIT_SETTINGS"
#define KERNEL_VARIABLE "CULPRIT_SETTINGS_KERNEL"
#define PRINT_VARIABLE "CULPRIT_SETTINGS_PRINT"
#define REQUIRED_VARIABLE "CULPRIT_SETTINGS_REQUIRE_CHECKED"

/* clang-format off */
#define EACH_NUMBER(DO)                                                                            \
    DO(engine) DO(checks) DO(gpus) DO(device) DO(gpu_memory) DO(threads) DO(tier) DO(avx2_only)    \
    DO(stats) DO(leaks) DO(api_errors_warn) DO(timeline) DO(schedule) DO(gdb)
/* clang-format on */

const Settings default_settings = {.engine = ENGINE_CPU, .checks = CHECKS_ALL, .gpus = 2};

static Settings current;
static regex_t kernel_pattern;
static unsigned (*device_chooser)(void);
static unsigned chosen_device;

static void export_string(const char *variable, const char *value) {
    if (value)
        setenv(variable, value, true);
    else
        unsetenv(variable);
}

void settings_export(const Settings *chosen) {
    Text numbers = {0};
#define WRITE(field) text_printf(&numbers, #field "=%" PRIu64 " ", (uint64_t)chosen->field);
    EACH_NUMBER(WRITE)
    export_string(NUMBERS_VARIABLE, text_string(&numbers));
    export_string(KERNEL_VARIABLE, chosen->kernel);
    export_string(PRINT_VARIABLE, chosen->print);
    export_string(REQUIRED_VARIABLE, chosen->require_checked);
    text_free(&numbers);
}

/* What follows `prefix` in the first word of the list that starts with it, or null. */
static const char *after_prefix(const char *list, const char *prefix, char separator) {
    for (const char *word = list; word; word = strchr(word, separator)) {
        word += *word == separator;
        if (starts_with(word, prefix)) return word + strlen(prefix);
    }
    return NULL;
}

static uint64_t import_number(const char *prefix, uint64_t otherwise) {
    const char *digits = after_prefix(getenv(NUMBERS_VARIABLE), prefix, ' ');
    return digits ? strtoull(digits, NULL, 10) : otherwise;
}

static const char *import_string(const char *variable) {
    const char *value = getenv(variable);
    return value ? heap_strdup(value) : NULL;
}

static void import(void) {
#define READ(field) current.field = import_number(#field "=", default_settings.field);
    EACH_NUMBER(READ)
    current.kernel = import_string(KERNEL_VARIABLE);
    current.print = import_string(PRINT_VARIABLE);
    current.require_checked = import_string(REQUIRED_VARIABLE);
    if (current.kernel && regcomp(&kernel_pattern, current.kernel, REG_EXTENDED | REG_NOSUB) != 0)
        current.kernel = NULL;
}

const Settings *_Atomic settings_if_imported;

const Settings *settings_import(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, import);
    settings_if_imported = &current;
    return &current;
}

void settings_choose_device_by(unsigned (*choose)(void)) {
    device_chooser = choose;
}

static void choose_device(void) {
    chosen_device = device_chooser ? device_chooser() : settings()->device;
    if (!chosen_device) chosen_device = DEFAULT_DEVICE;
}

unsigned settings_device(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_device);
    return chosen_device;
}

bool settings_select_kernel(const char *name) {
    if (!settings()->kernel) return true;
    Arena arena = {0};
    bool matches = regexec(&kernel_pattern, demangle_name(&arena, name), 0, NULL, 0) == 0 ||
                   regexec(&kernel_pattern, name, 0, NULL, 0) == 0;
    arena_release(&arena);
    return matches;
}

bool debug_enabled(const char *word) {
    for (const char *rest = getenv("CULPRIT_DEBUG"); (rest = after_prefix(rest, word, ','));
         rest = strchr(rest, ','))
        if (*rest == '\0' || *rest == ',') return true;
    return false;
}
