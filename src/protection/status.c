#include "protection/status.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint64_t status_number(const char *path, const char *key, int base) {
    FILE *status = fopen(path, "re");
    if (!status) return 0;
    uint64_t number = 0;
    for (char line[128]; fgets(line, sizeof line, status);)
        if (starts_with(line, key)) number = strtoull(line + strlen(key), NULL, base);
    fclose(status);
    return number;
}
