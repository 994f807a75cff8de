culprit_component(gpu USES culprit_api culprit_kir culprit_protection)

# The guards' PTX libraries are compiled in, as lists of bytes.
foreach(library support heap floats races/stamps races/copies)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS guard/${library}.ptx)
  file(READ guard/${library}.ptx digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
  file(CONFIGURE OUTPUT ${library}.ptx.inc CONTENT "${bytes}\n")
endforeach()
target_include_directories(culprit_gpu PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
