# SPDX-License-Identifier: GPL-3.0-or-later
# The whole module under AddressSanitizer and UBSan, and a libFuzzer program for each *.cc here.
cmake_minimum_required(VERSION 3.20)
project(gr-skyprint-fuzz C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_BUILD_TYPE Fuzz)
add_compile_options(-O2 -gline-tables-only -fsanitize=address,undefined,fuzzer-no-link
    -fno-sanitize-recover=all -fno-sanitize-coverage=trace-cmp
    # GNU Radio's libraries do not export the type information that this check needs.
    -fno-sanitize=vptr,function)

# pybind11 shares types only among modules of one compiler, and GNU Radio's is GCC.
execute_process(COMMAND g++ -dM -E -x c++ /dev/null OUTPUT_VARIABLE gcc_macros)
string(REGEX MATCH "__GXX_ABI_VERSION ([0-9]+)" _ "${gcc_macros}")
add_compile_definitions(PYBIND11_COMPILER_TYPE="_gcc" PYBIND11_BUILD_ABI="_cxxabi${CMAKE_MATCH_1}")

set(SKYPRINT_TESTS OFF CACHE BOOL "")
add_subdirectory(../.. module)
target_compile_options(skyprint-dsp PUBLIC -Wno-unknown-pragmas -Wno-pass-failed)

file(GLOB fuzzers CONFIGURE_DEPENDS *.cc)
foreach(path IN LISTS fuzzers)
    get_filename_component(name ${path} NAME_WE)
    add_executable(${name} ${path})
    target_link_libraries(${name} PRIVATE skyprint-dsp)
    target_link_options(${name} PRIVATE -fsanitize=address,undefined,fuzzer)
endforeach()
