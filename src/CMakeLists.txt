commroof_layer(core
  LIBRARIES nlohmann_json::nlohmann_json ${ZLIB_ARCHIVE} ${RE2_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
set_property(SOURCE core/result.cpp PROPERTY COMPILE_DEFINITIONS COMMROOF_VERSION="${PROJECT_VERSION}")
set_property(SOURCE core/textf.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

commroof_layer(stats)

target_include_directories(commroof_stats SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})

commroof_layer(readers USES core
  LIBRARIES ${PUGIXML_ARCHIVE})

commroof_layer(system USES core)

commroof_layer(job USES core
  LIBRARIES Threads::Threads)

commroof_layer(bench USES core stats job)

if(COMMROOF_HAS_CUDA)
  file(GLOB gpu_sources CONFIGURE_DEPENDS backends/cuda/*.cpp backends/cuda/pattern_kernels.cu)
  add_library(commroof_kernels STATIC backends/cuda/all_reduce_kernels.cu)
  target_link_libraries(commroof_kernels PUBLIC commroof_options commroof::all_reduce CUDA::cudart_static)
  set_target_properties(commroof_kernels PROPERTIES CUDA_ARCHITECTURES "${COMMROOF_KERNEL_ARCHITECTURES}")
  set(gpu_libraries commroof_kernels)
else()
  set(gpu_sources backends/no_cuda.cpp)
endif()
commroof_layer(backends USES core job bench
  EXCEPT no_cuda.cpp
  MORE_SOURCES ${gpu_sources}
  LIBRARIES commroof::all_reduce ${gpu_libraries})

commroof_layer(analysis USES core stats)

commroof_layer(decode USES core stats analysis)

commroof_layer(serving USES core stats)
# libcurl is loaded at run time, so only its header is needed here.
target_include_directories(commroof_serving SYSTEM PRIVATE ${CURL_INCLUDE_DIR})
set_property(SOURCE serving/http.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

commroof_layer(study USES core stats readers)

target_include_directories(commroof_study SYSTEM PRIVATE ${TOML_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/generated)
include(../cmake/BuiltInStudies.cmake)

commroof_layer(tuning USES core stats decode study)

commroof_layer(report USES core stats analysis decode)

commroof_layer(cli USES core stats readers system job bench backends analysis decode serving study tuning report
  EXCEPT main.cpp)

add_executable(commroof cli/main.cpp)
target_link_libraries(commroof PRIVATE commroof_cli CLI11::CLI11)
target_link_options(commroof PRIVATE ${COMMROOF_STATIC_RUNTIME})

foreach(mpi IN LISTS COMMROOF_MPIS)
  add_library(commroof-${mpi} MODULE mpi_module/mpi_module.cpp)
  target_link_libraries(commroof-${mpi} PRIVATE commroof_options ${COMMROOF_MPI_${mpi}} ${CMAKE_DL_LIBS})
  target_link_options(commroof-${mpi} PRIVATE ${COMMROOF_STATIC_RUNTIME} LINKER:--exclude-libs,ALL,--gc-sections)
  add_dependencies(commroof commroof-${mpi})
endforeach()
set_property(GLOBAL APPEND PROPERTY COMMROOF_LAYERS src/mpi_module,core,job)

add_library(nccl-tuner-commroof MODULE tuner_plugin/plugin.cpp tuner_plugin/rules.cpp)
target_link_libraries(nccl-tuner-commroof PRIVATE commroof_options)
# NCCL unloads a tuner with its last communicator, and the rules must stay the same for the next one.
target_link_options(nccl-tuner-commroof PRIVATE -static-libstdc++ -static-libgcc
                    LINKER:-z,nodelete,--gc-sections,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/tuner_plugin/exports.map)
add_dependencies(commroof nccl-tuner-commroof)
set_property(GLOBAL APPEND PROPERTY COMMROOF_LAYERS src/tuner_plugin,core)
