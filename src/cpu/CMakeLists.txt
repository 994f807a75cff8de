# The compiler is a module of its own, so that LLVM is loaded only when a kernel repays it.
culprit_component(cpu USES culprit_api culprit_debug culprit_kir culprit_protection EXCEPT "^jit/")

# Without these the C compiler does not vectorise an instruction's loop over its lanes.
file(GLOB_RECURSE instructions CONFIGURE_DEPENDS ops/*.c texture/*.c watch/kernel/marks.c
     watch/kernel/shared.c)
set_source_files_properties(${instructions} PROPERTIES
                            COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math")

set_source_files_properties(floats/operands.c PROPERTIES COMPILE_OPTIONS -O3)

# Its products are exact, so fusing them changes no result.
set_property(SOURCE ops/tensor_core.c APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=fast)

add_subdirectory(jit)
