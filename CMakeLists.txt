cmake_minimum_required(VERSION 3.22)
project(commroof VERSION 0.1.0 LANGUAGES CXX)

option(COMMROOF_CUDA "Build the GPU backends if a CUDA toolkit is found" ON)
option(COMMROOF_FUZZ "Build the fuzzer, under ASan and UBSan; needs Clang" OFF)
option(COMMROOF_TESTS "Build the tests" ON)
# On by default only with the compiler that CI uses: a newer one's new warning must not stop a user's build.
set(ci_compiler OFF)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
  set(ci_compiler ON)
endif()
option(COMMROOF_WERROR "Treat warnings as errors" ${ci_compiler})

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(COMMROOF_FUZZ)
  add_compile_options(-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
                      -Wno-deprecated-declarations)
  add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

add_subdirectory(src)
if(COMMROOF_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
