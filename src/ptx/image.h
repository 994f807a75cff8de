/* From the device code that a program registers or loads to one linked module.
 *
 * An image is a compiler's fat binary wrapper (with -rdc=true, of several objects), a bare fat
 * binary, a cubin that kept its PTX, or PTX text that ends in NUL. */
#pragma once

#include "ptx/fatbin.h"

/* Takes the newest PTX that the image holds, whatever its architecture. */
#define PTX_ANY_ARCHITECTURE UINT32_MAX

typedef enum PtxLoadStatus {
    PTX_LOADED,
    PTX_LOAD_NO_PTX,   /* only machine code */
    PTX_LOAD_TOO_NEW,  /* nothing in it, PTX or machine code, suits the architecture */
    PTX_LOAD_BAD_PTX,  /* `error` says where */
    PTX_LOAD_BAD_IMAGE /* `error.message` says why */
} PtxLoadStatus;

typedef struct PtxLoadFailure {
    PtxLoadStatus status;
    char held[200]; /* the architectures in the image: "sm_80, sm_90, compute_90" */
    PtxError error;
} PtxLoadFailure;

/* Chooses the newest PTX that a device of `architecture` (90 for sm_90) can run. If the device
 * would run machine code of the image instead, any PTX stands in for that. Returns null and fills
 * `failure` if there is none. An image without device code gives an empty module. */
PtxModule *ptx_load_image(const void *image, uint32_t architecture, PtxLoadFailure *failure);

/* The bytes to copy so as to keep an image. Of a wrapper, that leaves what it points to.
 * 0 if its headers make no sense. */
size_t ptx_image_size(const void *image);

bool ptx_image_is_text(const void *image);

/* Whether these bytes hold all that their headers promise, so that they can serve as an image. */
bool ptx_image_fits(const void *bytes, size_t size);

/* As ptx_load_image, but takes only PTX that a driver would compile for that device. */
PtxModule *ptx_load_image_strictly(const void *image, uint32_t architecture,
                                   PtxLoadFailure *failure);

/* As ptx_load_image, for the contents of a file, which cannot be a wrapper and need not end in NUL.
 */
PtxModule *ptx_load_bytes(const void *bytes, size_t size, uint32_t architecture,
                          PtxLoadFailure *failure);

/* What a driver would start from for a device of `architecture`. Either may be empty. */
typedef struct ImageCode {
    Bytes cubin;
    PtxText text;        /* only if it is the whole module, and the build's options are known */
    const char *options; /* for ptxas */
} ImageCode;

/* The result lives in `arena` and in the image. */
ImageCode ptx_image_code(Arena *arena, const void *image, uint32_t architecture);

/* The fat binary of NVIDIA's device runtime, if the image was linked with it; else null. */
const void *ptx_image_device_runtime(const void *image);

/* The virtual architectures of a fat binary's code, for one device. Each is 0 if there is none. */
typedef struct ImageMatch {
    uint32_t ptx;    /* that ptx_load_image takes */
    uint32_t device; /* that the code which the device would run was compiled for */
    bool is_same;    /* they are one, also in any suffix such as that of sm_90a */
} ImageMatch;

/* This parses nothing. It is zeroed for an image of another form. */
ImageMatch ptx_image_match(const void *image, uint32_t architecture);
