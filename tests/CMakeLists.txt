find_package(GTest REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
include(GoogleTest)

add_library(test_support STATIC support/fake_server.cpp support/process.cpp support/samples.cpp
                                support/simulated_engine.cpp support/simulated_job.cpp
                                support/simulated_nccl.cpp support/simulated_recordings.cpp support/simulated_traces.cpp)
target_include_directories(test_support PUBLIC .)
# Optimising GoogleTest's macros triples their build time.
target_compile_options(test_support PUBLIC -O0)
target_compile_definitions(test_support PUBLIC COMMROOF_SOURCE="${PROJECT_SOURCE_DIR}")
target_precompile_headers(test_support PRIVATE ${COMMROOF_COMMON_HEADERS} <gmock/gmock.h> <nlohmann/json.hpp>)
target_link_libraries(test_support PUBLIC commroof_cli GTest::gmock GTest::gtest_main ${RAPIDCHECK_LIBRARY})

add_executable(commroof-write-dumps EXCLUDE_FROM_ALL support/write_dumps.cpp support/simulated_job.cpp)
target_include_directories(commroof-write-dumps PRIVATE .)
target_link_libraries(commroof-write-dumps PRIVATE commroof_util)

add_executable(commroof-write-traces EXCLUDE_FROM_ALL support/write_traces.cpp support/simulated_traces.cpp)
target_include_directories(commroof-write-traces PRIVATE .)
target_link_libraries(commroof-write-traces PRIVATE commroof_util)

add_executable(commroof-simulated-server EXCLUDE_FROM_ALL support/simulated_server_main.cpp support/simulated_engine.cpp
                                                          support/fake_server.cpp)
target_include_directories(commroof-simulated-server PRIVATE .)
target_link_libraries(commroof-simulated-server PRIVATE commroof_util)

# Libraries that take the place of real ones, to cause what healthy hardware does not.
add_custom_target(stand_ins)
function(stand_in name source)
  add_library(${name} MODULE stand_ins/${source})
  target_link_libraries(${name} PRIVATE commroof_options ${CMAKE_DL_LIBS} ${ARGN})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand_ins)
  add_dependencies(stand_ins ${name})
  # They are preloaded into launchers too, which have no sanitizer's runtime.
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all)
endfunction()
stand_in(nvidia-ml nvml.cpp)
set_target_properties(nvidia-ml PROPERTIES SUFFIX .so.1)
target_link_options(nvidia-ml PRIVATE LINKER:-soname,libnvidia-ml.so.1)
set(calls 0)
foreach(name nccl_partial nccl_all_reduce_only nccl_stand_in)
  stand_in(${name} nccl.cpp)
  target_compile_definitions(${name} PRIVATE STAND_IN_CALLS=${calls})
  math(EXPR calls "${calls} + 1")
endforeach()
if(MPI_FOUND)
  stand_in(mpi_faults mpi_faults.cpp MPI::MPI_CXX)
endif()

add_subdirectory(stand_ins/job)

function(test_program name label)
  add_executable(${name} ${ARGN})
  # Tests that share a GPU would disturb each other's times, and can deadlock.
  set(alone)
  if(label STREQUAL gpu)
    set(alone RUN_SERIAL ON)
  endif()
  target_link_libraries(${name} PRIVATE test_support)
  target_precompile_headers(${name} REUSE_FROM test_support)
  target_link_options(${name} PRIVATE ${COMMROOF_RUNTIME_LINK_OPTIONS})
  add_dependencies(${name} commroof stand_ins job)
  gtest_discover_tests(${name} NO_PRETTY_VALUES PROPERTIES LABELS ${label} ${alone} TIMEOUT 300 ENVIRONMENT RC_PARAMS=seed=1)
endfunction()
file(GLOB_RECURSE cpu_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
list(FILTER cpu_tests EXCLUDE REGEX "^(gpu|kernel)/")
if(COMMROOF_SANITIZE OR COMMROOF_FUZZ)
  set_property(SOURCE python/package_test.cpp PROPERTY COMPILE_DEFINITIONS COMMROOF_SANITIZED)
endif()
test_program(commroof-tests cpu ${cpu_tests})
if(TARGET commroof-calibrate)
  add_dependencies(commroof-tests commroof-calibrate)
endif()
file(GLOB gpu_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} gpu/*_test.cpp)
test_program(commroof-gpu-tests gpu ${gpu_tests})

if(COMMROOF_HAS_CUDA)
  target_sources(commroof-tests PRIVATE kernel/emulated/protocol_test.cpp kernel/emulated/rmsnorm_test.cpp)
  target_sources(commroof-gpu-tests PRIVATE kernel/stress/api_test.cpp)
  set_source_files_properties(kernel/emulated/protocol_test.cpp kernel/emulated/rmsnorm_test.cpp PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS "-Wno-unknown-pragmas")
  add_executable(commroof-stress kernel/stress/main.cpp kernel/stress/one_grid.cu)
  target_compile_options(commroof-stress PRIVATE $<$<COMPILE_LANGUAGE:CXX>:${COMMROOF_COLD_OPTIONS}>)
  target_include_directories(commroof-stress PRIVATE .)
  target_link_libraries(commroof-stress PRIVATE commroof_stress)
  add_subdirectory(../examples/all_reduce example)
  target_link_libraries(all_reduce_example PRIVATE commroof_options)
  set_target_properties(commroof-stress all_reduce_example PROPERTIES
    CUDA_ARCHITECTURES "${COMMROOF_KERNEL_ARCHITECTURES}" LINK_OPTIONS "-static-libstdc++;-static-libgcc")
  add_dependencies(commroof-gpu-tests commroof-stress all_reduce_example)
endif()

# Always compiled, so that it cannot rot; linked only with libFuzzer.
add_library(fuzz_targets OBJECT fuzz/targets.cpp)
target_link_libraries(fuzz_targets PUBLIC commroof_readers commroof_report commroof_selftest commroof_serving)
target_compile_options(fuzz_targets PRIVATE $<$<CONFIG:Release>:-O0>)
if(COMMROOF_FUZZ)
  add_executable(commroof-fuzz ../plugins/tuner/rules.cpp)
  target_link_libraries(commroof-fuzz PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()

get_property(layers GLOBAL PROPERTY COMMROOF_LAYERS)
add_test(NAME Layers.IncludeOnlyWhatTheyMayUse
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-layers ${PROJECT_SOURCE_DIR} ${layers})

# Where a real header is installed, the build checks our own declarations against it.
foreach(library cupti nccl nvml)
  string(TOUPPER ${library}_INCLUDE_DIR folder)
  find_path(${folder} ${library}.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  if(${folder} AND COMMROOF_HAS_CUDA)
    add_library(${library}_abi OBJECT abi/${library}_abi.cpp)
    target_include_directories(${library}_abi SYSTEM PRIVATE ${${folder}} ${CUDAToolkit_INCLUDE_DIRS})
    target_link_libraries(${library}_abi PRIVATE commroof_options)
  else()
    message(STATUS "No ${library}.h: its ABI is not checked")
  endif()
endforeach()
