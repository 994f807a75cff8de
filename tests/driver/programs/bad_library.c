/* Code that does not compile is refused with the compiler's error, when it is loaded as a library
 * or at the latest when that is used. */
#include "common.h"

#define HEAD ".version 8.0\n.target sm_75\n.address_size 64\n"

static void expect_refusal(const char *text) {
    CUlibrary library;
    CUmodule module;
    CUkernel kernel;
    CUfunction function;
    CUresult result = cuLibraryLoadData(&library, text, NULL, NULL, 0, NULL, NULL, 0);
    if (result == CUDA_SUCCESS) {
        EXPECT(cuLibraryGetModule(&module, library) == CUDA_ERROR_INVALID_PTX);
        result = cuLibraryGetKernel(&kernel, library, "k");
    }
    if (result == CUDA_SUCCESS) result = cuKernelGetFunction(&function, kernel);
    EXPECT(result == CUDA_ERROR_INVALID_PTX);
}

int main(void) {
    MUST(cuInit(0));
    new_context();
    expect_refusal(HEAD ".extern .func f();\n.visible .entry k() { call f; ret; }");
    expect_refusal(HEAD ".visible .entry k() { ret ret ret }");
    puts("ok");
}
