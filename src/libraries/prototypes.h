/* The functions that NVIDIA's headers declare, and the routines that stand for them. */
#pragma once

#include "libraries/library.h"

/* Made by the build, for each library whose header it found. */
typedef struct LibraryHeader {
    const Library *library;

    /* For each function its symbol and then its parameters, each ending in NUL. */
    const char *declarations;
} LibraryHeader;

/* Ends in a null library. */
extern const LibraryHeader library_headers[];

typedef struct PrototypeParameter {
    const char *name;
    char start[2]; /* of that, to spare a search most comparisons */
    bool is_real;  /* a float or a double, which is in a vector register */
    bool is_narrow, is_stream;
    Pointee pointee;
    unsigned place; /* among the vector registers, or the integer registers and then the stack */
} PrototypeParameter;

typedef struct Prototype {
    const Library *library;
    const char *parameters; /* as declared: "(cublasHandle_t handle, int n)" */
    const Routine *routine; /* null if it has no row */

    /* Null until prototype_parameters is called. It ends in a null name. */
    const PrototypeParameter *_Atomic parsed;
} Prototype;

/* Null if no header declares it. */
const Prototype *prototype_find(const char *symbol);

/* Whether the build found the header of the library with this title. */
bool prototypes_exist_for(const char *title);

const PrototypeParameter *prototype_parameters(const Prototype *prototype);
