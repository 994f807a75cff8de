#include "libraries/effects.h"

#include "api/unseen.h"
#include "check/operations/operations.h"

#include <string.h>

#define HARMLESS_NAMES 256

void effects_of_operation(const Library *library, const StreamOperation *operation) {
    check_operation_was_issued(operation, library->unseen_effects);
}

/* Any call without one of these words may compute, as a search for the fastest algorithm does. */
static unsigned effects_by_name(const Library *library, const char *name) {
    static const struct {
        const char *word;
        unsigned effects;
    } words[] = {{"Desc", 0},
                 {"Layout", 0},
                 {"Preference", 0},
                 {"Set", 0},
                 {"Get", 0},
                 {"ufferSize", 0},
                 {"Create", UNSEEN_WAITS},
                 {"Destroy", UNSEEN_WAITS},
                 {"Plan", UNSEEN_WAITS}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(name, words[i].word)) return words[i].effects;

    /* A collective library's other calls only manage communicators and groups. */
    bool is_collective = library->unseen_effects & UNSEEN_MEETS;
    return is_collective ? UNSEEN_WAITS : UNSEEN_WAITS | UNSEEN_WRITES;
}

void effects_of_other_call(const Library *library, const char *name) {
    static const char *_Atomic harmless[HARMLESS_NAMES]; /* which frameworks call all the time */
    size_t slot = hash_u64((uintptr_t)name) % HARMLESS_NAMES;
    if (harmless[slot] == name) return;
    unsigned effects = effects_by_name(library, name);
    if (effects)
        unseen_work_tell(NULL, effects);
    else
        harmless[slot] = name;
}

/* We do not know which stream waits for later work, and so not when that has ended. */
void effects_of_unknown_call(const Library *library) {
    if (library->unseen_effects & UNSEEN_MEETS) unseen_work_expect();
    unseen_work_tell(NULL, UNSEEN_WAITS | UNSEEN_WRITES);
}
