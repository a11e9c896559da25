# hipwright_add_kernels(PACKAGE name RECIPE file [TARGETS list] [DTYPES list])
#
# Builds a recipe's kernels, verifies them, and installs them where hipwright finds the package's.
# HIPWRIGHT_RECIPE, HIPWRIGHT_TARGETS and HIPWRIGHT_DTYPES, if set, replace the arguments.
# Python owns every decision: it writes a CMake project, which this only adds.

function(hipwright_add_kernels)
  if(HIPWRIGHT_HOST_ONLY) # `hipwright build` puts the kernels into wheels of their own
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "PACKAGE;RECIPE" "TARGETS;DTYPES")
  if(NOT DEFINED arg_PACKAGE OR NOT DEFINED arg_RECIPE OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Write hipwright_add_kernels(PACKAGE name RECIPE file [TARGETS list] [DTYPES list])")
  endif()
  cmake_path(ABSOLUTE_PATH arg_RECIPE)
  foreach(key RECIPE TARGETS DTYPES)
    if(NOT "${HIPWRIGHT_${key}}" STREQUAL "")
      set(arg_${key} "${HIPWRIGHT_${key}}")
    endif()
  endforeach()
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${arg_PACKAGE}-kernels")
  execute_process(
    COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/step.py" configure
            "${arg_PACKAGE}" "${arg_RECIPE}" "${arg_TARGETS}" "${arg_DTYPES}" "${folder}"
    COMMAND_ERROR_IS_FATAL ANY
  )
  add_subdirectory("${folder}" "${folder}")
  include("${folder}/recipes.cmake")
endfunction()
