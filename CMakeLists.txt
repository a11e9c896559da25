# What `pip install .` builds: the recipe's kernels, embedded in the one wheel.
cmake_minimum_required(VERSION 3.26)
project(hipwright LANGUAGES NONE)

include(src/hipwright/build/Hipwright.cmake)

set(HIPWRIGHT_RECIPE "recipes/default.toml" CACHE STRING "The recipe to build")
hipwright_add_kernels(
  PACKAGE hipwright
  RECIPE "${HIPWRIGHT_RECIPE}"
  TARGETS "${HIPWRIGHT_TARGETS}"
  DTYPES "${HIPWRIGHT_DTYPES}"
)

# The sources go along, so that an installed hipwright can build any other recipe.
install(DIRECTORY kernels/ DESTINATION hipwright/kernels)
