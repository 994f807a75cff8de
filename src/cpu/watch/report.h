/* The way out to the checker. */
#pragma once

#include "api/engine.h"
#include "api/hazard.h"

void hazards_go_to(const Observer *observer);

/* The caller holds no lock. */
void hazard_report(const Hazard *hazard);
void hazards_report_unwatched_host(void); /* if it was not watched */
