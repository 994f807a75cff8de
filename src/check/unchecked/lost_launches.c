/* Launches that never ran: those that the process left behind, and those that came after a failure
 * which the user has silenced.
 *
 * Whether a launch after a failure is refused or is queued and dropped depends on timing, so it
 * counts when it is tried. */
#include "check/unchecked/unchecked.h"

#include "api/call.h"
#include "base/map.h"
#include "check/ledger/lock.h"
#include "check/ledger/recent.h"
#include "check/verdict.h"
#include "check/words/phrases.h"

typedef struct AttemptedLaunch {
    LaunchStep launch;
    int device;
    uint64_t serial;
} AttemptedLaunch;

static ARRAY(AttemptedLaunch) latest; /* one for each device */
static AttemptedLaunch failed;        /* zeroed if there is none */

static AttemptedLaunch *latest_on(int device) {
    for (size_t i = 0; i < latest.count; i++)
        if (latest.items[i].device == device) return &latest.items[i];
    ARRAY_PUSH(&latest, (AttemptedLaunch){.device = device});
    return &latest.items[latest.count - 1];
}

void unchecked_note_launch(const Kernel *kernel, int device) {
    unchecked_judge_architecture(kernel);
    ledger_lock();
    *latest_on(device) = (AttemptedLaunch){{kernel, call_site()}, device, life_next_serial()};
    ledger_unlock();
}

void unchecked_note_silenced_failure(const LaunchFacts *launch) {
    LaunchSetting setting;
    bool is_known = recent_launch_setting(launch->site, launch->device, &setting);
    ledger_lock();
    failed =
        (AttemptedLaunch){{launch->kernel, launch->site},
                          launch->device,
                          is_known && !launch->graph_site ? setting.serial : life_next_serial()};
    ledger_unlock();
}

void unchecked_excuse_launches(void) {
    ledger_lock();
    if (failed.serial) failed.serial = life_next_serial();
    ledger_unlock();
}

static Finding *start_finding(const AttemptedLaunch *lost) {
    StackId site = lost->launch.site;
    return verdict_wanted(FINDING_UNCHECKED, SEVERITY_ERROR, site, NO_CAUSE)
               ? finding_new(FINDING_UNCHECKED, site, "%s", "")
               : NULL;
}

void unchecked_report_lost_launches(void) {
    ledger_lock();
    AttemptedLaunch failure = failed, last = *latest_on(failed.device);
    failed = (AttemptedLaunch){0};
    ledger_unlock();
    Finding *f = failure.serial && last.serial > failure.serial ? start_finding(&last) : NULL;
    if (!f) return;
    finding_headline(f, "%s never ran, since an earlier kernel had failed the device",
                     say_kernel(&f->arena, last.launch.kernel));
    finding_note(f, failure.launch.site, "%s, whose finding is silenced, was launched",
                 say_kernel(&f->arena, failure.launch.kernel));
    finding_help(f, "mend that kernel, call cudaDeviceReset after it, or run it in a process of "
                    "its own");
    finding_report(f);
}

void unchecked_report_unfinished(void) {
    AttemptedLaunch last = {0};
    ledger_lock();
    for (size_t i = 0; i < latest.count; i++)
        if (latest.items[i].serial > last.serial) last = latest.items[i];
    ledger_unlock();
    Finding *f = start_finding(&last);
    if (!f) return;
    finding_headline(f, "the process ends with launches that could not be finished, and so were "
                        "not checked");
    if (last.serial) finding_underline(f, (SourceSpan){0}, "this was the last launch");
    finding_help(f, "let every kernel and host function end, and call cudaDeviceSynchronize before "
                    "the process does");
    finding_report(f);
}
