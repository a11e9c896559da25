# Stands in for the CMakeLists.txt of a package that has none.
cmake_minimum_required(VERSION 3.26)
project(package LANGUAGES NONE)

find_package(Hipwright CONFIG REQUIRED)
hipwright_add_kernels(PACKAGE "${SKBUILD_PROJECT_NAME}" RECIPE "${HIPWRIGHT_RECIPE}")
