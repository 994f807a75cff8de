/* The other side of include/culprit/culprit.h. */
#include "check/check.h"

#include "api/call.h"
#include "check/calls/settle.h"
#include "check/calls/table.h"
#include "check/engine.h"
#include "check/pools/pools.h"
#include "check/unchecked/unchecked.h"
#include "check/verdict.h"

#include <culprit/culprit.h>
#include <errno.h>

static void report_misuse(StackId site, const char *message, const char *help) {
    Finding *f = finding_new(FINDING_INVALID_CALL, site, "%s", message);
    finding_help(f, "%s", help);
    finding_report(f);
}

static void hand_out(const void *piece, size_t size) {
    if (pool_hand_out(&users_pool, (uintptr_t)piece, size, NULL)) return;
    report_misuse(call_site(),
                  "culprit_pool_alloc is given memory that is not inside one live CUDA allocation",
                  "pass the piece's address, and its size in bytes");
}

static void begin_expecting(const char *name) {
    FindingKind kind = FINDING_KIND_COUNT;
    if (!name || !kind_find(name, &kind))
        report_misuse(call_site(), "culprit_expect_begin is given no kind of finding that exists",
                      "spell the kind as findings do, such as \"out-of-bounds\"");
    settle_kernels();
    expectation_begin(kind, call_site());
}

static void end_expecting(void) {
    Expectation ended;
    if (!any_capture_is_open()) engine_calls.cudaDeviceSynchronize();
    unchecked_excuse_launches();
    if (!expectation_end(&ended)) {
        report_misuse(call_site(), "culprit_expect_end has no scope to end",
                      "call culprit_expect_begin first");
    } else if (!ended.was_met && ended.kind != FINDING_KIND_COUNT) {
        Finding *f =
            finding_new(ended.kind, ended.site,
                        "the program expects a finding of the kind `%s` here, and none came",
                        kind_name(ended.kind));
        finding_note(f, call_site(), "the scope ended");
        finding_help(f, "check that the code still makes the mistake, and that `--check` includes "
                        "what finds it");
        finding_report(f);
    }
}

void check_request(int request, const void *pointer, size_t size) {
    int saved_errno = errno;
    capture_call_site();
    switch ((CulpritRequest)request) {
    case CULPRIT_POOL_ALLOC: hand_out(pointer, size); break;
    case CULPRIT_POOL_FREE: pool_take_back((uintptr_t)pointer); break;
    case CULPRIT_MARK_INITIALIZED:
        if (engine_in_use()->mark_initialized) engine_in_use()->mark_initialized(pointer, size);
        break;
    case CULPRIT_EXPECT_BEGIN: begin_expecting(pointer); break;
    case CULPRIT_EXPECT_END: end_expecting(); break;
    }
    errno = saved_errno;
}
