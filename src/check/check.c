/* The checker's start and end. Its parts are:
 *
 *   ledger/   what the program has made and ended      address/  what an address is
 *   calls/    the table of calls, and most rules       copies/   the rules for copies and memsets
 *   symbols/  the rules for device variables           host/     crashes in host code
 *   kernel/   an engine's faults in words              hazards/  its races and unwritten reads
 *   unchecked/ the work that went unchecked            operations/ work that is no kernel
 *   pools/    the pieces of pool allocators            frameworks/ launches in Python's words
 *   words/    the phrases and notes that all of these share */
#include "check/check.h"

#include "api/call.h"
#include "base/settings.h"
#include "check/calls/refusals.h"
#include "check/calls/table.h"
#include "check/engine.h"
#include "check/hazards/hazards.h"
#include "check/host/crash.h"
#include "check/host/margins.h"
#include "check/kernel/faults.h"
#include "check/kernel/non_finite.h"
#include "check/leaks.h"
#include "check/operations/operations.h"
#include "check/unchecked/unchecked.h"
#include "report/activity.h"
#include "report/channel.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

/* The child of vfork shares our memory, and runs no fork handler. */
static pid_t own_process;
static _Atomic unsigned finishing_threads;

static void enter_child(void) {
    own_process = getpid();
    finishing_threads = 0;
    leaks_forget_parent();
}

const Observer *check_observer(void) {
    static const Observer observer = {
        .kernel_fault = explain_kernel_fault,
        .hazard = hazard_explain,
        .float_escape = explain_float_escape,
        .operand_fault = explain_operand_fault,
        .progress = activity_progress,
        .remark = activity_remark,
        .unguarded_launch = unchecked_unguarded_launch,
        .unwatched_host = unchecked_unwatched_host,
        .kernel_totals = unchecked_kernel_totals,
    };
    return &observer;
}

const Runtime *check_start(const Engine *engine) {
    own_process = getpid();
    pthread_atfork(NULL, NULL, enter_child);
    if (settings()->engine != ENGINE_GPU) settings_choose_device_by(unchecked_choose_device);
    engine_adopt(engine);
    if (checking(CHECK_CALLS)) crash_watch();
    return &checked_calls;
}

static void finish(bool is_final) {
    finishing_threads++;
    if (!engine_in_use()->finish(is_final)) unchecked_report_unfinished();
    finishing_threads--;
    unchecked_report_lost_launches();
    margins_judge_all();
    if (is_final) report_leaks();
    activity_flush();
}

/* A handler may call _exit or exec while the code that it interrupted holds any lock. */
void check_finish(Departure departure) {
    if (getpid() != own_process) return;
    int saved_errno = errno;
    if (departure == DEPARTURE_EXIT || !stack_is_in_signal_handler())
        finish(departure != DEPARTURE_EXEC);
    else if (engine_in_use()->is_busy())
        channel_send(MESSAGE_ABANDONED, NULL);
    errno = saved_errno;
}

bool check_is_finishing(void) {
    return finishing_threads > 0;
}

void check_unsupported(const char *feature) {
    int saved_errno = errno;
    capture_call_site();
    if (verdict_wanted(FINDING_UNSUPPORTED, SEVERITY_ERROR, call_site(), NO_CAUSE)) {
        Finding *finding = finding_new(FINDING_UNSUPPORTED, call_site(), "%s", "");
        explain_unsupported(finding, current_call.name, feature);
        finding_report(finding);
    }
    errno = saved_errno;
}
