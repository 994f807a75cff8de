/* CUDA is mostly called with the interpreter's lock released, and taking it could deadlock. But a
 * thread's own frames do not change while it is in C, so we read them where they lie, and call only
 * functions that neither allocate nor count references. */
#include "report/python.h"

#include "base/map.h"
#include "base/text.h"
#include "report/trace.h"

#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/types.h>
#include <xxhash.h>

#define MAX_SCRIPT_FRAMES 8
#define MAX_FRAMES_WALKED 256

#define IF_PRESENT __attribute__((weak, visibility("default")))
IF_PRESENT int Py_IsInitialized(void);
IF_PRESENT const char *Py_GetVersion(void);
IF_PRESENT void *PyGILState_GetThisThreadState(void);
IF_PRESENT int PyCode_Addr2Line(const void *code, int byte_offset);
IF_PRESENT ssize_t PyUnicode_GetLength(const void *string);
IF_PRESENT uint32_t PyUnicode_ReadChar(const void *string, ssize_t index);
IF_PRESENT const char *PyBytes_AsString(const void *bytes);
IF_PRESENT ssize_t PyBytes_Size(const void *bytes);
IF_PRESENT extern char PyCode_Type;

/* Offsets in CPython's structs. NONE marks a member that the version lacks. */
typedef struct PythonLayout {
    int minor_version;
    int thread_frame, c_frame_frame;
    int previous, code, position, owner;
    int file_name, function_name, line_table, bytecode;
} PythonLayout;

#define NONE (-1)
#define OBJECT_TYPE 8
#define FIRST_C_OWNER 3 /* frames with this owner or a later one only mark a call from C */
#define REFERENCE_TAGS 3

static const PythonLayout layouts[] = {
    {9, 24, NONE, 24, 32, 104, NONE, 104, 112, 120, NONE},
    {10, 24, NONE, 24, 32, 96, NONE, 104, 112, 120, NONE},
    {11, 56, 8, 48, 32, 56, NONE, 112, 120, 136, 184},
    {12, 56, 0, 8, 0, 56, 70, 112, 120, 136, 192},
    {13, 72, NONE, 8, 0, 56, 70, 112, 120, 136, 200},
    {14, 72, NONE, 8, 0, 56, 74, 112, 120, 136, 208},
};

/* What we know of one code object. */
typedef struct PythonCode {
    const char *file, *function; /* null if it is not the user's */
    Map addresses;               /* by key_of_position */
} PythonCode;

static const PythonLayout *layout;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map codes;

/* A build without the global lock lays its objects out in another way. */
static void choose_layout(void) {
    const char *version = Py_GetVersion();
    if (!starts_with(version, "3.") || strstr(version, "free-threading")) return;
    long minor_version = strtol(version + strlen("3."), NULL, 10);
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (layouts[i].minor_version == minor_version) layout = &layouts[i];
    }
}

static const char *pointer_at(const char *base, int offset) {
    const char *pointer;
    memcpy(&pointer, base + offset, sizeof pointer);
    return pointer;
}

static void add_utf8(Text *text, uint32_t character) {
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    text_add_bytes(text, &(uint8_t){leads[more] | character >> 6 * more}, 1);
    while (more-- > 0) text_add_bytes(text, &(uint8_t){0x80 | (character >> 6 * more & 0x3f)}, 1);
}

static char *copy_string(const void *string) {
    Text text = {0};
    ssize_t length = PyUnicode_GetLength(string);
    for (ssize_t i = 0; i < length; i++) add_utf8(&text, PyUnicode_ReadChar(string, i));
    return text_take(&text);
}

static bool is_users_file(const char *path) {
    return !strstr(path, "/site-packages/") && !strstr(path, "/dist-packages/") &&
           !strstr(path, "/lib/python3") && !strstr(path, "/lib64/python3") &&
           !strstr(path, "/python/_culprit/") && !strstr(path, "/torchinductor_") &&
           !starts_with(path, "<frozen ") && !starts_with(path, "<eval_with_key>");
}

/* A code object may be freed and its address used again, so its names are part of the key. */
static PythonCode *describe_code(const char *object) {
    const char *file = pointer_at(object, layout->file_name);
    const char *function = pointer_at(object, layout->function_name);
    uint64_t key = hash_u64(hash_u64((uintptr_t)object) ^ (uintptr_t)file) ^ (uintptr_t)function;
    PythonCode *code = map_get(&codes, key);
    if (code) return code;
    code = HEAP_NEW(PythonCode);
    map_put(&codes, key, code);
    char *path = copy_string(file), *name = copy_string(function);
    bool is_inductors = strcmp(path, "<string>") == 0 && strcmp(name, "launcher") == 0;
    if (is_users_file(path) && !is_inductors) {
        code->file = path;
        code->function = name;
    } else {
        free(path);
        free(name);
    }
    return code;
}

/* In bytes. */
static int position_of(const char *frame, const char *code) {
    if (layout->bytecode != NONE)
        return pointer_at(frame, layout->position) - (code + layout->bytecode);
    int position;
    memcpy(&position, frame + layout->position, sizeof position);
    bool counts_instructions = layout->minor_version >= 10;
    return counts_instructions ? position * (int)sizeof(uint16_t) : position;
}

/* Finding a line takes time in proportion to its position, and hashing the table of lines far less.
 * The table's address would not do, since code that is compiled anew often gets the same. */
static uint64_t key_of_position(const char *code, int position) {
    const char *table = pointer_at(code, layout->line_table);
    uint64_t first_line = (uint32_t)PyCode_Addr2Line(code, -1);
    return XXH3_64bits_withSeed(PyBytes_AsString(table), PyBytes_Size(table),
                                first_line << 32 | (uint32_t)position);
}

/* 0 for a frame that is not the user's. */
static uintptr_t address_of_frame(const char *frame) {
    if (layout->owner != NONE && frame[layout->owner] >= FIRST_C_OWNER) return 0;
    const char *object =
        (const char *)((uintptr_t)pointer_at(frame, layout->code) & ~REFERENCE_TAGS);
    if (!object || pointer_at(object, OBJECT_TYPE) != &PyCode_Type) return 0;
    PythonCode *code = describe_code(object);
    if (!code->file) return 0;

    int position = position_of(frame, object);
    uint64_t key = key_of_position(object, position);
    uintptr_t address = (uintptr_t)map_get(&code->addresses, key);
    int line = address ? 0 : PyCode_Addr2Line(object, position);
    if (line <= 0) return address;
    address = trace_script_address(code->file, line, code->function);
    map_put(&code->addresses, key, (void *)address);
    return address;
}

bool python_is_running(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!Py_IsInitialized || !Py_IsInitialized()) return false;
    pthread_once(&once, choose_layout);
    return layout != NULL;
}

static const char *innermost_frame(void) {
    const char *thread = python_is_running() ? PyGILState_GetThisThreadState() : NULL;
    const char *frame = thread ? pointer_at(thread, layout->thread_frame) : NULL;
    return frame && layout->c_frame_frame != NONE ? pointer_at(frame, layout->c_frame_frame)
                                                  : frame;
}

StackId python_stack(void) {
    const char *frame = innermost_frame();
    if (!frame) return STACK_NONE;
    uintptr_t addresses[MAX_SCRIPT_FRAMES];
    size_t count = 0;
    pthread_mutex_lock(&lock);
    for (int i = 0; frame && i < MAX_FRAMES_WALKED && count < MAX_SCRIPT_FRAMES; i++) {
        addresses[count] = address_of_frame(frame);
        count += addresses[count] != 0;
        frame = pointer_at(frame, layout->previous);
    }
    pthread_mutex_unlock(&lock);
    return stack_intern(addresses, count);
}

static int has_name(struct dl_phdr_info *object, size_t size, void *part) {
    (void)size;
    return strstr(object->dlpi_name, part) != NULL;
}

bool python_has_pytorch(void) {
    return dl_iterate_phdr(has_name, "/libc10_cuda.so");
}
