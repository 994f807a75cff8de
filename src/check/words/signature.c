/* Takes demangled signatures apart by counting brackets. */
#include "check/words/signature.h"

#include "base/demangle.h"
#include "base/text.h"
#include "report/source.h"

#include <string.h>

typedef struct BuiltinType {
    const char *name;
    const char *vector_name; /* CUDA's `uint` of `uint4` */
    uint8_t size;
    bool is_integer;
} BuiltinType;

static const BuiltinType builtin_types[] = {
    {"bool", NULL, 1, false},
    {"char", "char", 1, true},
    {"signed char", NULL, 1, true},
    {"unsigned char", "uchar", 1, true},
    {"short", "short", 2, true},
    {"unsigned short", "ushort", 2, true},
    {"int", "int", 4, true},
    {"unsigned int", "uint", 4, true},
    {"long", "long", 8, true},
    {"unsigned long", "ulong", 8, true},
    {"long long", "longlong", 8, true},
    {"unsigned long long", "ulonglong", 8, true},
    {"float", "float", 4, false},
    {"double", "double", 8, false},
    {"__half", "__half", 2, false},
    {"__nv_bfloat16", "__nv_bfloat16", 2, false},
};

static int bracket_change(char c) {
    if (c == '(' || c == '<' || c == '[' || c == '{') return 1;
    return c == ')' || c == '>' || c == ']' || c == '}' ? -1 : 0;
}

/* The text after the bracket that opens the last list of the signature. */
static const char *parameter_list(const char *signature) {
    if (!ends_with(signature, ")")) return NULL;
    int depth = 0;
    for (size_t i = strlen(signature); i-- > 0;) {
        depth += bracket_change(signature[i]);
        if (depth == 0) return signature + i + 1;
    }
    return NULL;
}

static size_t parameter_length(const char *start) {
    int depth = 0;
    size_t length = 0;
    for (; start[length] && !(depth == 0 && strchr(",)", start[length])); length++)
        depth += bracket_change(start[length]);
    return length;
}

const char *parameter_type(Arena *arena, const Kernel *kernel, unsigned index) {
    const char *start = kernel ? parameter_list(demangle(arena, kernel->name)) : NULL;
    for (; start && index > 0; index--) {
        const char *end = start + parameter_length(start);
        start = starts_with(end, ", ") ? end + strlen(", ") : NULL;
    }
    size_t length = start ? parameter_length(start) : 0;
    return length ? arena_strndup(arena, start, length) : NULL;
}

const char *parameter_name(Arena *arena, const Kernel *kernel, unsigned index) {
    if (!kernel) return NULL;
    Frame definition = trace_function(kernel->handle);
    return source_parameter_name(arena, &definition, index);
}

const char *pointee_type(Arena *arena, const char *type) {
    if (!type || !ends_with(type, "*")) return NULL;
    char *pointee = arena_strndup(arena, type, strlen(type) - 1);
    static const char *const qualifiers[] = {" volatile", " const"};
    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        if (ends_with(pointee, qualifiers[i])) pointee[strlen(pointee) - strlen(qualifiers[i])] = 0;
    return pointee;
}

/* 1 for the type itself, 2 to 4 for a vector of it, and otherwise 0. */
static size_t lanes_of(const char *type, const BuiltinType *builtin) {
    if (strcmp(type, builtin->name) == 0) return 1;
    if (!builtin->vector_name || !starts_with(type, builtin->vector_name)) return 0;
    const char *lanes = type + strlen(builtin->vector_name);
    return lanes[0] >= '1' && lanes[0] <= '4' && !lanes[1] ? (size_t)(lanes[0] - '0') : 0;
}

size_t builtin_type_size(const char *type) {
    if (ends_with(type, "*")) return sizeof(void *);
    for (size_t i = 0; i < COUNT_OF(builtin_types); i++) {
        size_t lanes = lanes_of(type, &builtin_types[i]);
        if (lanes) return lanes * builtin_types[i].size;
    }
    return 0;
}

bool is_integer_type(const char *type) {
    for (size_t i = 0; type && i < COUNT_OF(builtin_types); i++)
        if (strcmp(type, builtin_types[i].name) == 0) return builtin_types[i].is_integer;
    return false;
}

/* nvcc wraps a lambda that is marked __device__ in a type of its own. */
bool is_lambda_type(const char *type) {
    return strstr(type, "{lambda") || strstr(type, "dl_wrapper_t<");
}

bool is_pointer_array_type(const char *type) {
    const char *open = type ? strchr(type, '<') : NULL;
    size_t length = strlen("::array");
    if (!open || open < type + length || strncasecmp(open - length, "::array", length) != 0)
        return false;
    return open[parameter_length(open + 1)] == '*' && ends_with(type, ">");
}
