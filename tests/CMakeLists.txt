find_package(GTest REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
include(GoogleTest)

add_library(test_support STATIC support/fake_server.cpp support/process.cpp support/samples.cpp support/simulated_lab.cpp)
target_include_directories(test_support PUBLIC .)
# Optimising GoogleTest's macros triples their build time.
target_compile_options(test_support PUBLIC -O0)
target_compile_definitions(test_support PRIVATE COMMROOF_SOURCE="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC commroof_cli GTest::gmock GTest::gtest_main ${RAPIDCHECK_LIBRARY})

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

function(test_program name label)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support)
  target_link_options(${name} PRIVATE ${COMMROOF_STATIC_RUNTIME})
  add_dependencies(${name} commroof stand_ins)
  gtest_discover_tests(${name} NO_PRETTY_VALUES PROPERTIES LABELS ${label} TIMEOUT 300 ENVIRONMENT RC_PARAMS=seed=1)
endfunction()
test_program(commroof-tests cpu
  analysis_test.cpp check_test.cpp reading_commands_test.cpp reading_properties_test.cpp
  bench_command_test.cpp cluster_test.cpp fault_test.cpp job_test.cpp record_test.cpp
  bench_test.cpp core_test.cpp readers_test.cpp report_test.cpp run_test.cpp stats_test.cpp
  compare_test.cpp own_kernel_test.cpp study_command_test.cpp study_test.cpp
  settings_list_test.cpp try_list_test.cpp tune_command_test.cpp tune_test.cpp tuner_plugin_test.cpp
  install_test.cpp manual_test.cpp stored_results_test.cpp usage_test.cpp
  calibration_test.cpp decode_command_test.cpp decode_test.cpp load_test.cpp model_config_test.cpp serving_test.cpp)
if(TARGET commroof-calibrate)
  add_dependencies(commroof-tests commroof-calibrate)
endif()
test_program(commroof-gpu-tests gpu gpu_test.cpp)

if(COMMROOF_HAS_CUDA)
  target_sources(commroof-tests PRIVATE emulated/protocol_test.cpp)
  target_sources(commroof-gpu-tests PRIVATE stress/api_test.cpp)
  set_source_files_properties(emulated/protocol_test.cpp PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "-Wno-unknown-pragmas")
  add_executable(commroof-stress stress/helpers.cu stress/main.cpp stress/one_grid.cu)
  target_include_directories(commroof-stress PRIVATE .)
  target_link_libraries(commroof-stress PRIVATE commroof_kernels Threads::Threads)
  add_subdirectory(../examples/all_reduce example)
  target_link_libraries(all_reduce_example PRIVATE commroof_options)
  set_target_properties(commroof-stress all_reduce_example PROPERTIES
    CUDA_ARCHITECTURES "${COMMROOF_KERNEL_ARCHITECTURES}" LINK_OPTIONS "-static-libstdc++;-static-libgcc")
  add_dependencies(commroof-gpu-tests commroof-stress all_reduce_example)
endif()

# Always compiled, so that it cannot rot; linked only with libFuzzer.
add_library(fuzz_targets OBJECT fuzz/targets.cpp)
target_link_libraries(fuzz_targets PUBLIC commroof_readers commroof_report commroof_serving)
if(COMMROOF_FUZZ)
  add_executable(commroof-fuzz ../src/tuner_plugin/rules.cpp)
  target_link_libraries(commroof-fuzz PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()

get_property(layers GLOBAL PROPERTY COMMROOF_LAYERS)
add_test(NAME Layers.IncludeOnlyWhatTheyMayUse
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-layers ${PROJECT_SOURCE_DIR}/src ${layers})

# Where a real header is installed, the build checks our own declarations against it.
foreach(library nccl nvml)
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
