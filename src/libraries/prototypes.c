#include "libraries/prototypes.h"

#include "base/fatal.h"
#include "base/map.h"
#include "base/text.h"
#include "check/operations/operations.h"

#include <pthread.h>
#include <string.h>

static NameMap by_symbol;

static const char *after(const char *string) {
    return string + strlen(string) + 1;
}

/* A row for a function that this toolkit's header lacks stays unused. */
static void index_library(const LibraryHeader *header) {
    const Library *library = header->library;
    for (const char *symbol = header->declarations; *symbol; symbol = after(after(symbol))) {
        if (name_map_get(&by_symbol, symbol, strlen(symbol))) continue;
        Prototype *prototype = arena_alloc(&by_symbol.entries, 1, sizeof *prototype);
        *prototype = (Prototype){.library = library, .parameters = after(symbol)};
        name_map_put(&by_symbol, symbol, strlen(symbol), prototype);
    }
    for (size_t i = 0; i < library->routine_count; i++) {
        const Routine *routine = &library->routines[i];
        Prototype *prototype = name_map_get(&by_symbol, routine->name, strlen(routine->name));
        if (!prototype) continue;
        prototype->library = library;
        prototype->routine = routine;
    }
}

static void index_all(void) {
    for (const LibraryHeader *header = library_headers; header->library; header++)
        index_library(header);
}

const Prototype *prototype_find(const char *symbol) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, index_all);
    return name_map_get(&by_symbol, symbol, strlen(symbol));
}

bool prototypes_exist_for(const char *title) {
    for (const LibraryHeader *header = library_headers; header->library; header++)
        if (strcmp(header->library->title, title) == 0) return true;
    return false;
}

static Pointee parse_pointee(const char *type) {
    static const struct {
        const char *word;
        cudaDataType type;
    } numbers[] = {
        {"bfloat16", CUDA_R_16BF}, {"__half", CUDA_R_16F}, {"DoubleComplex", CUDA_C_64F},
        {"Complex", CUDA_C_32F},   {"float", CUDA_R_32F},  {"double", CUDA_R_64F},
        {"int64_t", CUDA_R_64I},   {" int ", CUDA_R_32I},
    };
    Pointee pointee = {0};
    char *words = heap_printf(" %s", type);
    for (char *star = words; (star = strchr(star, '*')); pointee.depth++) *star = ' ';
    for (size_t i = 0; i < COUNT_OF(numbers) && !pointee.is_number; i++) {
        pointee.is_number = strstr(words, numbers[i].word) != NULL;
        pointee.type = numbers[i].type;
    }
    free(words);
    return pointee;
}

/* Takes the declaration, whose last word becomes the name. */
static PrototypeParameter parse_parameter(char *declaration) {
    char *name = declaration + strlen(declaration);
    while (name > declaration && !strchr(" *", name[-1])) name--;
    PrototypeParameter parameter = {.name = heap_strdup(name),
                                    .start = {name[0], name[name[0] != 0]}};
    *name = '\0';
    const char *type = declaration;
    parameter.pointee = parse_pointee(type);
    if (parameter.pointee.depth) return parameter;
    parameter.is_real = ends_with(type, "float ") || ends_with(type, "double ");
    parameter.is_narrow = !strstr(type, "64") && !strstr(type, "long") && !strstr(type, "size_t");
    parameter.is_stream = strstr(type, "cudaStream_t") != NULL;
    return parameter;
}

/* No lock: two threads may each parse it, and both lists serve. */
const PrototypeParameter *prototype_parameters(const Prototype *prototype) {
    if (LIKELY(prototype->parsed)) return prototype->parsed;
    PrototypeParameter list[FOREIGN_MAX_ARGUMENTS + 1] = {0};
    unsigned count = 0, places[2] = {0};
    char *text = heap_strdup(prototype->parameters), *rest;
    for (char *one = strtok_r(text, "(,)", &rest); one; one = strtok_r(NULL, "(,)", &rest)) {
        ASSERT(count < FOREIGN_MAX_ARGUMENTS);
        list[count] = parse_parameter(one);
        list[count].place = places[list[count].is_real]++;
        count++;
    }
    free(text);
    const PrototypeParameter *parsed = heap_copy(list, (count + 1) * sizeof *list);
    ((Prototype *)prototype)->parsed = parsed;
    return parsed;
}
