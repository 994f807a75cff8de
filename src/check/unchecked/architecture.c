/* We run PTX, and a device prefers machine code. Where that came from another architecture's PTX,
 * `__CUDA_ARCH__` chose other branches than the ones that we check. */
#include "check/unchecked/unchecked.h"

#include "api/call.h"
#include "base/map.h"
#include "base/settings.h"
#include "check/ledger/lock.h"
#include "check/verdict.h"
#include "check/words/phrases.h"
#include "ptx/image.h"
#include "report/channel.h"
#include "report/ownership.h"

#include <stdio.h>

/* In order of preference. --device can name all but the last three. */
static const unsigned architectures[] = {DEFAULT_DEVICE, 89, 86, 80, 75, 100, 120, 103, 110, 121};
#define NAMEABLE_COUNT (COUNT_OF(architectures) - 3)

static bool is_users(const Module *module) {
    return !module->unloaded && module->kernels.count > 0 &&
           !installed_library_at((uintptr_t)module->image);
}

static bool is_mismatch(ImageMatch match) {
    return match.ptx && !match.is_same;
}

static unsigned best_architecture(void) {
    ARRAY(const void *) images = {0};
    const Module *module;
    for (uint32_t id = 0; (module = registry_module(id)); id++)
        if (is_users(module)) ARRAY_PUSH(&images, module->image);
    unsigned best = 0;
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < COUNT_OF(architectures) && fewest > 0; i++) {
        size_t mismatches = 0;
        for (size_t j = 0; j < images.count; j++)
            mismatches += is_mismatch(ptx_image_match(images.items[j], architectures[i]));
        if (mismatches < fewest) best = architectures[i];
        fewest = min_u64(fewest, mismatches);
    }
    ARRAY_FREE(&images);
    return best;
}

unsigned unchecked_choose_device(void) {
    unsigned device = settings()->device ? settings()->device : best_architecture();
    char name[sizeof "sm_4294967295"];
    snprintf(name, sizeof name, "sm_%u", device);
    channel_send(MESSAGE_DEVICE, name);
    return device;
}

static void report(const Kernel *kernel, ImageMatch match) {
    unsigned device = settings_device(), wanted = match.device ? match.device : device;
    const char *suffix = match.device == match.ptx ? "a" : "";
    Finding *f = finding_new(FINDING_UNCHECKED, call_site(), "%s", "");
    finding_headline(f,
                     "%s is checked as compiled for compute_%u, which is not the code that an "
                     "sm_%u device runs",
                     say_kernel(&f->arena, kernel), match.ptx, device);
    if (match.device)
        finding_note(f, STACK_NONE,
                     "the device takes machine code that was compiled for "
                     "compute_%u%s, and the program lacks that PTX",
                     wanted, suffix);
    else
        finding_note(f, STACK_NONE,
                     "the device was chosen before this code was loaded, or to suit "
                     "other code of the program");
    finding_help(f, "%sadd `-gencode arch=compute_%u%s,code=compute_%u%s`",
                 match.device ? "run the build as it is under `culprit --build COMMAND`, or " : "",
                 wanted, suffix, wanted, suffix);
    for (size_t i = 0; i < NAMEABLE_COUNT; i++) {
        if (!ptx_image_match(kernel->module->image, architectures[i]).is_same) continue;
        finding_help(f, "or check it for a device that runs this PTX, with `--device sm_%u`",
                     architectures[i]);
        break;
    }
    finding_report(f);
}

static bool is_first_use(Module *module) {
    static Map used;
    ledger_lock();
    bool is_first = !map_get(&used, module->id);
    if (is_first) map_put(&used, module->id, module);
    ledger_unlock();
    return is_first;
}

/* A device that was named, and can run nothing of the module, refuses the launch. */
void unchecked_judge_architecture(const Kernel *kernel) {
    if (!kernel || settings()->engine == ENGINE_GPU || !is_first_use(kernel->module) ||
        !is_users(kernel->module))
        return;
    ImageMatch match = ptx_image_match(kernel->module->image, settings_device());
    if (is_mismatch(match) && (match.device || !settings()->device) &&
        verdict_wanted(FINDING_UNCHECKED, SEVERITY_ERROR, call_site(), NO_CAUSE))
        report(kernel, match);
}
