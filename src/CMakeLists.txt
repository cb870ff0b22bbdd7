# Each folder is a library. docs/development.md says what each is for.

commroof_layer(util
  LIBRARIES nlohmann_json::nlohmann_json ${ZLIB_ARCHIVE} ${RE2_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(commroof_util SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
set_source_files_properties(util/fmt.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)

commroof_layer(stats)
target_include_directories(commroof_stats SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})

commroof_layer(catalogue USES util)
commroof_embed(catalogue signatures kSignatureTable signatures.toml)

commroof_layer(result USES util catalogue HEADERS_OF plugins/tuner plugins/recorder)
set_property(TARGET commroof_result APPEND PROPERTY COMPILE_DEFINITIONS COMMROOF_VERSION="${PROJECT_VERSION}")

commroof_layer(protocol USES util result HEADERS_OF plugins/tuner)
commroof_layer(hardware USES util result)
commroof_embed(hardware gpus kGpuTable gpus.toml)
commroof_layer(timeline USES util stats result)
commroof_embed(timeline comm_kernels kCommKernelTable comm_kernels.toml)
commroof_layer(readers USES util catalogue result hardware timeline HEADERS_OF plugins/recorder LIBRARIES ${PUGIXML_ARCHIVE})
# SQLite is loaded at run time, so only its header is needed here.
target_include_directories(commroof_readers SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR} ${UTFCPP_INCLUDE_DIR} ${SQLITE_INCLUDE_DIR})
if(COMMROOF_SANITIZE OR COMMROOF_FUZZ)
  # RapidJSON 1.1 adds to a null pointer to see whether its empty stack has room.
  set_source_files_properties(readers/input/json_parser.cpp readers/traces/pytorch_event.cpp PROPERTIES
    COMPILE_OPTIONS -fno-sanitize=pointer-overflow SKIP_PRECOMPILE_HEADERS ON)
endif()

# Measuring.
commroof_layer(system USES util result)
commroof_layer(bootstrap USES util result protocol HEADERS_OF plugins/mpi)
if(COMMROOF_SANITIZE OR COMMROOF_FUZZ)
  set_property(SOURCE bootstrap/mpi.cpp PROPERTY COMPILE_DEFINITIONS COMMROOF_SANITIZED)
endif()
commroof_layer(bench USES util stats result protocol bootstrap)

if(COMMROOF_HAS_CUDA)
  file(GLOB gpu_sources CONFIGURE_DEPENDS backends/cuda/*.cpp backends/cuda/pattern_kernels.cu)
  # Unlike the patterns, these need sm_80.
  add_library(commroof_norm_kernels STATIC backends/cuda/norm_kernels.cu)
  target_link_libraries(commroof_norm_kernels PUBLIC commroof_kernels)
  add_library(commroof_stress STATIC backends/cuda/stress/stress.cpp backends/cuda/stress/test_data.cu)
  target_link_libraries(commroof_stress PUBLIC commroof_kernels Threads::Threads)
  target_compile_options(commroof_stress PRIVATE $<$<COMPILE_LANGUAGE:CXX>:${COMMROOF_COLD_OPTIONS}>)
  set(gpu_libraries commroof_norm_kernels commroof_stress)
  set_target_properties(${gpu_libraries} PROPERTIES CUDA_ARCHITECTURES "${COMMROOF_KERNEL_ARCHITECTURES}")
else()
  set(gpu_sources backends/no_cuda.cpp)
endif()
commroof_layer(backends USES util result protocol system bootstrap bench HEADERS_OF commroof plugins/kernels plugins/mpi
  EXCEPT "/cuda/|no_cuda" MORE_SOURCES ${gpu_sources} LIBRARIES commroof::all_reduce ${gpu_libraries})

commroof_layer(worker USES util catalogue result protocol readers system bootstrap bench backends)
commroof_layer(supervisor USES util catalogue result protocol readers HEADERS_OF plugins/recorder)

# Judging.
commroof_layer(healthy USES util result hardware)
commroof_layer(analysis USES util stats result hardware healthy)
commroof_layer(diagnosis USES util stats catalogue result hardware healthy analysis)
commroof_layer(comparison USES util stats result analysis diagnosis)
commroof_layer(decode USES util stats result hardware healthy analysis diagnosis)
commroof_embed(decode models kModelTable models.toml)
commroof_layer(plan USES util result hardware decode)

# Measuring in several steps.
commroof_layer(serving USES util stats result readers analysis)
# libcurl is loaded at run time, so only its header is needed here.
target_include_directories(commroof_serving SYSTEM PRIVATE ${CURL_INCLUDE_DIR} ${RAPIDJSON_INCLUDE_DIR})
if(COMMROOF_SANITIZE OR COMMROOF_FUZZ)
  set_source_files_properties(serving/chunk.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=pointer-overflow SKIP_PRECOMPILE_HEADERS ON)
endif()
set_property(SOURCE serving/http.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

commroof_layer(study USES util stats result protocol readers supervisor analysis)
commroof_embed(study studies kBuiltInStudies studies/*.toml)
commroof_layer(tuning USES util stats result protocol analysis decode supervisor study)
commroof_layer(selftest USES util result protocol readers supervisor study HEADERS_OF commroof plugins/tuner plugins/recorder
  LIBRARIES commroof::all_reduce)

# Showing.
commroof_layer(render USES util)
commroof_layer(report USES util stats catalogue result protocol hardware healthy analysis diagnosis comparison decode plan render)

commroof_layer(cli
  USES util stats catalogue result protocol hardware readers system bootstrap bench backends worker supervisor serving healthy
       analysis diagnosis comparison decode plan study tuning selftest render report
  HEADERS_OF commroof plugins/recorder EXCEPT "main\\.cpp")

add_executable(commroof cli/main.cpp)
target_link_libraries(commroof PRIVATE commroof_cli CLI11::CLI11)
target_compile_options(commroof PRIVATE ${COMMROOF_COLD_OPTIONS})
target_link_options(commroof PRIVATE ${COMMROOF_RUNTIME_LINK_OPTIONS})
# Whoever has built the binary can then install.
add_custom_command(TARGET commroof POST_BUILD COMMAND commroof manual man >commroof.1 BYPRODUCTS commroof.1)
