# find_package(wick) gives:
#
#   wick_add_profile_target(NAME COMMAND PROGRAM [ARGUMENT...]
#                           [OPTIONS OPTION...] [OUTPUT FILE] [WORKING_DIRECTORY FOLDER])
#       A target that builds PROGRAM, if that names a target, and runs it under wick with wick's
#       OPTIONS. It opens the viewer; with OUTPUT it only writes FILE. Paths start from the current
#       build folder.
#   WICK_EXECUTABLE
#       The program.
#   wick::library
#       libwick, where that is installed.

# This file is PREFIX/share/wick/cmake/wick-config.cmake, wherever PREFIX has been moved to.
get_filename_component(_wick_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

find_program(WICK_EXECUTABLE wick HINTS "${_wick_prefix}/bin" DOC "The wick profiler")
find_path(WICK_INCLUDE_DIR wick.h HINTS "${_wick_prefix}/include" DOC "The folder of wick.h")
find_library(WICK_LIBRARY libwick.so HINTS "${_wick_prefix}" PATH_SUFFIXES lib lib64 DOC "libwick")
mark_as_advanced(WICK_EXECUTABLE WICK_INCLUDE_DIR WICK_LIBRARY)
unset(_wick_prefix)

if(NOT WICK_EXECUTABLE)
  set(${CMAKE_FIND_PACKAGE_NAME}_FOUND FALSE)
  set(${CMAKE_FIND_PACKAGE_NAME}_NOT_FOUND_MESSAGE
      "the program wick is missing; install it, or set WICK_EXECUTABLE to its path")
  return()
endif()

if(WICK_LIBRARY AND WICK_INCLUDE_DIR AND NOT TARGET wick::library)
  add_library(wick::library SHARED IMPORTED)
  set_target_properties(wick::library PROPERTIES
    IMPORTED_LOCATION "${WICK_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${WICK_INCLUDE_DIR}")
endif()

function(wick_add_profile_target name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "OUTPUT;WORKING_DIRECTORY" "COMMAND;OPTIONS")
  if(DEFINED given_UNPARSED_ARGUMENTS OR NOT DEFINED given_COMMAND)
    message(FATAL_ERROR "wick_add_profile_target(${name} ...) takes COMMAND PROGRAM [ARGUMENT...], "
                        "then any of OPTIONS, OUTPUT and WORKING_DIRECTORY")
  endif()

  # The program may be a target that is defined further down, so CMake decides when it generates.
  list(GET given_COMMAND 0 program)
  set(path "")
  if(program MATCHES "^[A-Za-z0-9_.:+-]+$")
    set(path "$<IF:$<TARGET_EXISTS:${program}>,,${program}>")
    string(APPEND path "$<$<TARGET_EXISTS:${program}>:$<TARGET_FILE:${program}>>")
    string(LENGTH "${program}" length)
    string(SUBSTRING "${given_COMMAND}" ${length} -1 given_COMMAND)
  endif()

  set(recording "")
  if(DEFINED given_OUTPUT)
    get_filename_component(output "${given_OUTPUT}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
    set(recording record -o "${output}")
  endif()
  if(NOT DEFINED given_WORKING_DIRECTORY)
    set(given_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()
  set(command "${path}${given_COMMAND}")
  add_custom_target("${name}"
    COMMAND "${WICK_EXECUTABLE}" ${recording} ${given_OPTIONS} -- ${command}
    WORKING_DIRECTORY "${given_WORKING_DIRECTORY}"
    USES_TERMINAL VERBATIM)
endfunction()
