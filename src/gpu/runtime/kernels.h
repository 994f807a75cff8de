/* A kernel's variants, and the choice among them for one launch. The engine's lock is held. */
#pragma once

#include "gpu/runtime/modules.h"

#define MOST_VARIANTS 4 /* the last has every guard */
#define CHOICES_REMEMBERED 64

typedef struct KernelVariant {
    const void *handle; /* null until it is compiled, and if it cannot be */
    uint8_t *needs;     /* null if it has no guards of its own */
    bool takes_ticket;
    bool looks_up;

    /* Which of the kernel's settings it has. */
    int settings_device;
    uint32_t settings_version, settings_resets;
} KernelVariant;

/* What the program set for a kernel on one device; each variant gets the same. */
typedef struct KernelSetting {
    int device;
    int attribute; /* a cudaFuncAttribute, or SETTING_CACHE_CONFIG */
    int value;
} KernelSetting;

#define SETTING_CACHE_CONFIG (-1)

typedef struct Choice {
    uint64_t launch_hash;
    KernelVariant *variant;
    KirFootprint *footprint; /* null unless it was asked for */
} Choice;

typedef struct GpuKernel {
    const Kernel *kernel;
    GpuModule *module;
    const void *original;
    ParameterSlot *slots;
    uint32_t slot_count, arguments_size;
    ARRAY(KernelSetting) settings;
    uint32_t settings_version;

    /* From its first launch on. */
    bool is_planned;
    bool has_own_ptx;      /* that the code for this GPU was built from */
    PtxFunction *function; /* null if it is not guarded */
    const GuardedUnit *unit;
    RegisterBudget registers;
    bool may_recurse, may_wait, has_untraced_floats;
    KernelVariant plain, variants[MOST_VARIANTS];
    KernelVariant for_huge_objects; /* it has every guard, and checks indices */
    uint32_t variant_count;
    Choice *choices;
    int64_t effort_allowed;

    KernelTotals totals;
    Map unguarded_sites; /* of its launches without guards */
} GpuKernel;

cudaError_t kernel_open(Kernel *kernel, GpuKernel **loaded);

/* Settles `function`, `unit` and `plain`. */
void kernel_plan(GpuKernel *kernel);

/* The variant with the fewest guards that is safe for this launch; null if none compiles.
 * `footprint` may be null. It is left as it is if there was no proof. */
KernelVariant *kernel_choose(GpuKernel *kernel, const KirLaunch *launch, KirFootprint *footprint);

void kernel_record_setting(GpuKernel *kernel, KernelSetting setting);
void kernel_apply_settings(const GpuKernel *kernel, KernelVariant *variant,
                           const GpuDevice *device);

/* Each kernel that was opened, then null. */
GpuKernel *kernel_numbered(size_t number);
