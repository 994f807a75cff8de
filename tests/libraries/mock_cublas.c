/* Plays NVIDIA's cuBLAS under the mock of a GPU: it makes a handle, and accepts any work. */
#include <dlfcn.h>
#include <stdio.h>

/* As the runtime inside NVIDIA's does. No header declares this. */
int cublasUndeclaredStart(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*start)(unsigned) = driver ? (int (*)(unsigned))dlsym(driver, "cuInit") : NULL;
    if (start) start(0);
    return !start;
}

int cublasCreate_v2(void **handle) {
    static char contexts[8];
    static unsigned count;
    *handle = &contexts[count++ % sizeof contexts];
    return cublasUndeclaredStart();
}

#define ACCEPT(name)                                                                               \
    int name(void) {                                                                               \
        puts("reached " #name);                                                                    \
        return 0;                                                                                  \
    }

ACCEPT(cublasDestroy_v2)
ACCEPT(cublasSetStream_v2)
ACCEPT(cublasSetPointerMode_v2)
ACCEPT(cublasSetWorkspace_v2)
ACCEPT(cublasLoggerConfigure)
ACCEPT(cublasSgemm_v2)
ACCEPT(cublasSgemmBatched)
ACCEPT(cublasSscal_v2)
ACCEPT(cublasSasum_v2)
ACCEPT(cublasNewerThanOurHeaders)
ACCEPT(cublasSgemm) /* of the legacy API */
