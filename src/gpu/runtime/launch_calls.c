/* The three ways to launch a kernel into a stream. */
#include "api/call.h"
#include "api/errors.h"
#include "base/settings.h"
#include "gpu/runtime/graphs.h"
#include "gpu/runtime/hazards/hazards.h"
#include "gpu/runtime/launch_log.h"
#include "gpu/runtime/unguarded.h"

typedef cudaError_t Submit(const DispatchRequest *request, const Dispatch *dispatch,
                           const void *how);

/* Guards keep a kernel within its registers, but a launch that fits only without them still runs.
 */
static bool guards_may_be_why(cudaError_t error) {
    return error == cudaErrorLaunchOutOfResources || error == cudaErrorCooperativeLaunchTooLarge;
}

/* A launch that blocks returns its own kernel's error, and all before it have ended. */
static void conclude(GpuLaunch *launch, cudaStream_t stream, cudaError_t error) {
    if (error) module_explain(launch->kernel->module, error);
    bool has_run = call_launches_block() && (!error || error_is_sticky(error));
    if (error ? !has_run : graphs_capture(launch, stream)) return;
    launch_count(launch);
    if (has_run)
        launch_log_end_stream(launch->facts.device, launch->facts.stream,
                              launch->number - (error != cudaSuccess));
}

static cudaError_t launch(DispatchRequest *request, Submit *submit, const void *how) {
    request->runs_once = checking(CHECK_RACES) && !is_being_captured(request->stream);
    Dispatch dispatch;
    engine_lock();
    cudaError_t error = dispatch_make(&dispatch, request);
    engine_unlock();
    follow_launch_ahead(&dispatch);
    if (!error) error = submit(request, &dispatch, how);
    if (dispatch.is_guarded && guards_may_be_why(error)) {
        engine_lock();
        dispatch_without_guards(&dispatch);
        engine_unlock();
        error = submit(request, &dispatch, how);
    }
    if (!error) follow_launch(&dispatch, request);

    engine_lock();
    if (dispatch.launch) conclude(dispatch.launch, request->stream, error);
    launch_release(dispatch.launch);
    unguarded_report();
    engine_unlock();
    return error;
}

static cudaError_t submit_plainly(const DispatchRequest *request, const Dispatch *dispatch,
                                  const void *is_cooperative) {
    return (is_cooperative ? cuda()->cudaLaunchCooperativeKernel : cuda()->cudaLaunchKernel)(
        dispatch->function, request->grid, request->block, dispatch->arguments,
        request->dynamic_shared, request->stream);
}

static cudaError_t submit_with_config(const DispatchRequest *request, const Dispatch *dispatch,
                                      const void *config) {
    (void)request;
    return cuda()->cudaLaunchKernelExC(config, dispatch->function, dispatch->arguments);
}

cudaError_t gpu_cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                                 size_t shared, cudaStream_t stream) {
    DispatchRequest request = {
        function, grid, block, shared, stream, arguments, .packed_arguments = NULL};
    return launch(&request, submit_plainly, NULL);
}

cudaError_t gpu_cudaLaunchCooperativeKernel(const void *function, dim3 grid, dim3 block,
                                            void **arguments, size_t shared, cudaStream_t stream) {
    DispatchRequest request = {
        function, grid, block, shared, stream, arguments, .packed_arguments = NULL};
    return launch(&request, submit_plainly, &(bool){true});
}

cudaError_t gpu_cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *function,
                                    void **arguments) {
    if (!config) return cuda()->cudaLaunchKernelExC(config, function, arguments);
    DispatchRequest request = {
        function,       config->gridDim, config->blockDim,        config->dynamicSmemBytes,
        config->stream, arguments,       .packed_arguments = NULL};
    request.config = config;
    return launch(&request, submit_with_config, config);
}
