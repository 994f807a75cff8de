/* NVIDIA's libcuda.so.1, which our stand-in of the same name hides from the dynamic linker. */
#pragma once

#include "base/imports.h"

#define DRIVER_FILE "libcuda.so.1"

/* Null if the driver lacks the name. Without a driver, this ends the process with a message. */
AnyFunction real_driver_function(const char *symbol);
