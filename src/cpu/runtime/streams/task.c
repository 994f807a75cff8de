#include "cpu/runtime/streams/task.h"

#include "base/heap.h"
#include "cpu/runtime/devices/device.h"

void *task_new(const TaskType *type, size_t size, int device) {
    Task *task = heap_alloc(1, size);
    *task = (Task){type, 1, device, .call = current_call.name, .site = call_site()};
    return task;
}

Task *task_retain(Task *task) {
    if (task) task->references++;
    return task;
}

void task_release(Task *task) {
    if (!task || --task->references > 0) return;
    if (task->type->destroy) task->type->destroy(task);
    free(task);
}

cudaError_t task_hand_over(Task *task, cudaError_t error, Task **result) {
    if (error == cudaSuccess)
        *result = task;
    else
        task_release(task);
    return error;
}

Task *task_empty(void) {
    static const TaskType type = {.node_type = cudaGraphNodeTypeEmpty};
    return task_new(&type, sizeof(Task), device_current()->index);
}
