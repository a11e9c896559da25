# hipwright_add_kernels(PACKAGE name RECIPE file [TARGETS list] [DTYPES list])
#
# Builds a recipe's kernels, verifies them, and installs them where hipwright finds the package's.
# Python owns every decision. It writes one script for each step, and this only wires them up.

function(hipwright_add_kernels)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "PACKAGE;RECIPE;TARGETS;DTYPES" "")
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
  cmake_path(ABSOLUTE_PATH arg_RECIPE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${arg_PACKAGE}-kernels")
  execute_process(
    COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/step.py" configure
            "${arg_PACKAGE}" "${arg_RECIPE}" "${arg_TARGETS}" "${arg_DTYPES}" "${folder}"
    COMMAND_ERROR_IS_FATAL ANY
  )
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${arg_RECIPE}")
  include("${folder}/graph.cmake")
endfunction()

# hipwright_step(output [DEPFILE] [NEEDS outputs...]): runs the script `output.sh`.
function(hipwright_step output)
  cmake_parse_arguments(PARSE_ARGV 1 arg "DEPFILE" "" "NEEDS")
  set(root "${CMAKE_CURRENT_LIST_DIR}")
  list(TRANSFORM arg_NEEDS PREPEND "${root}/")
  set(depfile)
  if(arg_DEPFILE)
    set(depfile DEPFILE "${root}/${output}.d")
  endif()
  add_custom_command(
    OUTPUT "${root}/${output}"
    COMMAND sh "${output}.sh"
    DEPENDS "${root}/${output}.sh" ${arg_NEEDS}
    ${depfile}
    WORKING_DIRECTORY "${root}"
    COMMENT "${output}"
    VERBATIM
  )
endfunction()
