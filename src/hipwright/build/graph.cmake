cmake_minimum_required(VERSION 3.26)
project(kernels LANGUAGES NONE)

# hipwright_step(output [DEPFILE] [NEEDS outputs...]): runs the script `output.sh`.
function(hipwright_step output)
  cmake_parse_arguments(PARSE_ARGV 1 arg "DEPFILE" "" "NEEDS")
  set(depfile)
  if(arg_DEPFILE)
    set(depfile DEPFILE "${output}.d")
  endif()
  add_custom_command(
    OUTPUT "${output}"
    COMMAND sh "${output}.sh"
    DEPENDS "${output}.sh" tools/identity ${arg_NEEDS}
    ${depfile}
    COMMENT "${output}"
    VERBATIM
  )
endfunction()

