/* Writes support.ptx and its kin with the numbers of protocol.h in them, so that each is stated
 * once. */
#include "gpu/guard/support.h"

#include "api/facts.h"
#include "base/fatal.h"
#include "base/settings.h"
#include "gpu/guard/races/protocol.h"

#include <inttypes.h>
#include <string.h>

#define FIRST_WITH_RELEASE 70
#define FIRST_WITH_RESERVED_SHARED 80
#define RESERVED_SHARED 1024 /* at the start of a block's, where cooperative groups keep state */
#define MAX_BLOCK_THREADS 1024
#define SUSPECT_REGION_SIZE (64 * KIB)
#define GRACE_POLLS 400   /* about 100 microseconds */
#define MOST_POLLS 100000 /* far longer than a record takes */

static const char floats_source[] = {
#include "floats.ptx.inc"
    0};

static const char heap_source[] = {
#include "heap.ptx.inc"
    0};

static const char stamps_source[] = {
#include "races/stamps.ptx.inc"
    0};

static const char copies_source[] = {
#include "races/copies.ptx.inc"
    0};

static const char support_source[] = {
#include "support.ptx.inc"
    0};

static const struct {
    const char *name;
    uint64_t value;
} numbers[] = {
#define NUMBER(name) {#name, name},
#define SIZE(Type) {#Type, sizeof(Type)},
#define FIELD(Type, field) {#Type "." #field, offsetof(Type, field)},
#include "gpu/guard/races/names.def"
#include "gpu/guard/support.def"
};

static uint64_t number_named(const char *name, size_t length) {
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (strlen(numbers[i].name) == length && strncmp(numbers[i].name, name, length) == 0)
            return numbers[i].value;
    }
    BUG("support.ptx names a number that support.def lacks");
}

/* A fence anywhere in a kernel makes the compiler wait for the results of all its atomics. */
static const char *release_store(uint32_t architecture) {
    return architecture >= FIRST_WITH_RELEASE ? "st.release.sys" : "membar.sys; st.volatile";
}

static void fill_in(Text *out, const char *source, uint32_t architecture) {
    const char *rest = source;
    for (const char *open; (open = strchr(rest, '<'));) {
        size_t length = strcspn(open + 1, ">");
        text_add_bytes(out, rest, open - rest);
        if (starts_with(open, "<RELEASE>")) {
            text_add(out, release_store(architecture));
        } else if (starts_with(open, "<RESERVED_SHARED>")) {
            text_printf(out, "%d",
                        architecture >= FIRST_WITH_RESERVED_SHARED ? RESERVED_SHARED : 0);
        } else {
            text_printf(out, "%" PRIu64, number_named(open + 1, length));
        }
        rest = open + length + strlen("<>");
    }
    text_add(out, rest);
}

void support_write(Text *out, uint32_t architecture, bool with_heap) {
    fill_in(out, support_source, architecture);
    if (with_heap) fill_in(out, heap_source, architecture);
    if (checking(CHECK_FLOATS)) fill_in(out, floats_source, architecture);
    if (!checking(CHECK_RACES)) return;
    fill_in(out, stamps_source, architecture);
    fill_in(out, copies_source, architecture);
}
