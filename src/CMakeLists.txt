commroof_layer(core
  SOURCES collective.cpp datatype.cpp environment.cpp evidence.cpp files.cpp json.cpp machine.cpp record.cpp
          record_stream.cpp result.cpp result_json.cpp result_schema.cpp secrets.cpp serving.cpp shared_library.cpp
          suggestion.cpp sweep.cpp text.cpp textf.cpp trial.cpp units.cpp
  LIBRARIES nlohmann_json::nlohmann_json ${ZLIB_ARCHIVE} ${CMAKE_DL_LIBS})
set_property(SOURCE core/result.cpp PROPERTY COMPILE_DEFINITIONS COMMROOF_VERSION="${PROJECT_VERSION}")
set_property(SOURCE core/textf.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

commroof_layer(stats
  SOURCES difference.cpp line_fit.cpp quantiles.cpp stopping_rule.cpp)

target_include_directories(commroof_stats SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})

commroof_layer(readers USES core
  SOURCES command_hints.cpp csv.cpp csv_table.cpp debug_facts.cpp debug_line.cpp inference.cpp inputs.cpp
          json_formats.cpp json_input.cpp line_prefix.cpp model_config.cpp model_files.cpp mscclpp_jsonl.cpp
          nccl_selection.cpp nccl_tests_json.cpp nvidia_smi.cpp osu.cpp reading.cpp regex.cpp serving_csv.cpp
          serving_figures.cpp serving_json.cpp serving_text.cpp settings_list.cpp system_log.cpp table_row.cpp
          test_log.cpp test_table.cpp text_input.cpp topology_xml.cpp unwrapped_lines.cpp
  LIBRARIES ${RE2_LIBRARY} ${PUGIXML_ARCHIVE} Threads::Threads)

commroof_layer(system USES core
  SOURCES gpu_state.cpp host_state.cpp link_counters.cpp nics.cpp settings.cpp)

commroof_layer(job USES core
  SOURCES agreement.cpp folder_group.cpp job.cpp launcher.cpp mpi.cpp split.cpp threads.cpp
  LIBRARIES Threads::Threads)

commroof_layer(bench USES core stats job
  SOURCES counting.cpp driver.cpp operation.cpp sweep_runner.cpp test_data.cpp timing.cpp transfers.cpp verifier.cpp
          watchdog.cpp)

if(COMMROOF_HAS_CUDA)
  set(gpu_sources cuda/cuda_backend.cpp cuda/devices.cpp cuda/handles.cpp cuda/kernel_backend.cpp cuda/kernel_name.cpp
                  cuda/nccl_backend.cpp cuda/pattern_kernels.cu)
  add_library(commroof_kernels STATIC backends/cuda/all_reduce_kernels.cu)
  target_link_libraries(commroof_kernels PUBLIC commroof_options commroof::all_reduce CUDA::cudart_static)
  set_target_properties(commroof_kernels PROPERTIES CUDA_ARCHITECTURES "${COMMROOF_KERNEL_ARCHITECTURES}")
  set(gpu_libraries commroof_kernels)
else()
  set(gpu_sources no_cuda.cpp)
endif()
commroof_layer(backends USES core job bench
  SOURCES gpu_sharing.cpp mpi_backend.cpp nccl_library.cpp own_kernel.cpp ${gpu_sources}
  LIBRARIES commroof::all_reduce ${gpu_libraries})

commroof_layer(analysis USES core stats
  SOURCES budget.cpp change.cpp circumstances.cpp comparison.cpp consolidate.cpp expectation.cpp factors.cpp finding.cpp
          known_hardware.cpp pairs.cpp rules_bandwidth.cpp rules_machine.cpp rules_measurement.cpp rules_ranks.cpp
          rules_serving.cpp rules_slow_node.cpp rules_transport.cpp serving.cpp serving_comparison.cpp stability.cpp
          summary.cpp traffic.cpp)

commroof_layer(decode USES core stats analysis
  SOURCES answer.cpp cost.cpp curve.cpp known_models.cpp observations.cpp prediction.cpp published.cpp systems.cpp
          warnings.cpp work.cpp)

commroof_layer(serving USES core stats
  SOURCES endpoint.cpp http.cpp load.cpp prompts.cpp protocol.cpp reply.cpp tally.cpp)
# libcurl is loaded at run time, so only its header is needed here.
target_include_directories(commroof_serving SYSTEM PRIVATE ${CURL_INCLUDE_DIR})
set_property(SOURCE serving/http.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

commroof_layer(study USES core stats readers
  SOURCES arm.cpp arms.cpp binaries.cpp built_in.cpp child.cpp cluster.cpp definition.cpp effect.cpp forecast.cpp
          hang.cpp interrupt.cpp journal.cpp layout.cpp pairs.cpp pooling.cpp probe.cpp replay.cpp shapes.cpp
          study_runner.cpp supervisor.cpp survey.cpp survey_plan.cpp)

target_include_directories(commroof_study SYSTEM PRIVATE ${TOML_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/generated)
include(../cmake/BuiltInStudies.cmake)

commroof_layer(tuning USES core stats decode study
  SOURCES confirmation.cpp knobs.cpp nccl_lab.cpp outputs.cpp pin_search.cpp race.cpp rounds.cpp setting_verdicts.cpp
          speedup.cpp tokens.cpp try_list.cpp tune.cpp)

commroof_layer(report USES core stats analysis decode
  SOURCES analysis_json.cpp axis.cpp ceiling_section.cpp comparison_report.cpp comparisons.cpp csv.cpp curve_charts.cpp
          curve_tables.cpp curves.cpp decode_json.cpp decode_prose.cpp decode_report.cpp document.cpp escape.cpp
          headline.cpp html.cpp log_section.cpp machine_section.cpp markdown.cpp nccl_tests_json.cpp
          nccl_tests_table.cpp pair_section.cpp rank_section.cpp report.cpp serving_section.cpp study_answers.cpp
          study_rivals.cpp study_section.cpp svg.cpp svg_bars.cpp svg_matrix.cpp svg_parts.cpp terminal.cpp
          tune_section.cpp tune_sizes.cpp wording.cpp)

commroof_layer(cli USES core stats readers system job bench backends analysis decode serving study tuning report
  SOURCES bench_command.cpp bench_options.cpp check_command.cpp command.cpp compare_command.cpp complete_command.cpp
          conclusion.cpp console.cpp debug_log_tap.cpp decode_command.cpp decode_options.cpp gpu_choice.cpp
          hardware_options.cpp help.cpp host_records.cpp import_command.cpp input_options.cpp job_member.cpp
          job_options.cpp keeper.cpp load_command.cpp manual_command.cpp placement_options.cpp probe_command.cpp
          progress_line.cpp report_command.cpp result_folder.cpp run_command.cpp study_command.cpp tune_command.cpp
          worker.cpp worker_output.cpp)

add_executable(commroof cli/main.cpp)
target_link_libraries(commroof PRIVATE commroof_cli CLI11::CLI11)
target_link_options(commroof PRIVATE ${COMMROOF_STATIC_RUNTIME})

foreach(mpi IN LISTS COMMROOF_MPIS)
  add_library(commroof-${mpi} MODULE mpi_module/mpi_module.cpp)
  target_link_libraries(commroof-${mpi} PRIVATE commroof_options ${COMMROOF_MPI_${mpi}} ${CMAKE_DL_LIBS})
  target_link_options(commroof-${mpi} PRIVATE ${COMMROOF_STATIC_RUNTIME} LINKER:--exclude-libs,ALL,--gc-sections)
  add_dependencies(commroof commroof-${mpi})
endforeach()
set_property(GLOBAL APPEND PROPERTY COMMROOF_LAYERS mpi_module,core,job)

add_library(nccl-tuner-commroof MODULE tuner_plugin/plugin.cpp tuner_plugin/rules.cpp)
target_link_libraries(nccl-tuner-commroof PRIVATE commroof_options)
# NCCL unloads a tuner with its last communicator, and the rules must stay the same for the next one.
target_link_options(nccl-tuner-commroof PRIVATE -static-libstdc++ -static-libgcc
                    LINKER:-z,nodelete,--gc-sections,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/tuner_plugin/exports.map)
add_dependencies(commroof nccl-tuner-commroof)
set_property(GLOBAL APPEND PROPERTY COMMROOF_LAYERS tuner_plugin,core)
