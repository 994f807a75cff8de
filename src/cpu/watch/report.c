#include "cpu/watch/report.h"

#include "protection/protection.h"

static const Observer *listener;

void hazards_go_to(const Observer *observer) {
    listener = observer;
}

void hazard_report(const Hazard *hazard) {
    listener->hazard(hazard);
}

void hazards_report_unwatched_host(void) {
    protection_finish(listener);
}
