# What `pip install .` builds: the recipe's kernels, embedded in the one wheel.
cmake_minimum_required(VERSION 3.26)
project(hipwright LANGUAGES NONE)

include(src/hipwright/build/HipwrightConfig.cmake)
hipwright_add_kernels(PACKAGE hipwright RECIPE recipes/default.toml)

# The sources go along, so that an installed hipwright can build any other recipe.
install(DIRECTORY kernels/ DESTINATION hipwright/kernels)
