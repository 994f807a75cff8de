cmake_minimum_required(VERSION 3.22)
project(Culprit VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Names the cause of a CUDA program's errors, with or without a GPU")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CULPRIT_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Components.cmake)

# From the bottom of the architecture to its top: a folder includes only those before it.
foreach(folder arch base ptx kir debug api report protection cpu gpu check libraries driver
               attach python cli)
  add_subdirectory(src/${folder})
endforeach()

include(cmake/Packaging.cmake)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
