/* What Linux says of a thread in its `status` file under /proc. */
#pragma once

#include <stdint.h>

/* The number after `key`, written in `base`. Zero if the file or the key is missing. */
uint64_t status_number(const char *path, const char *key, int base);
