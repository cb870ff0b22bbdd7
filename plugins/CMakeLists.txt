# Libraries that are loaded at run time. They link nothing from src/.

foreach(mpi IN LISTS COMMROOF_MPIS)
  add_library(commroof-${mpi} MODULE mpi/module.cpp)
  target_link_libraries(commroof-${mpi} PRIVATE commroof_options ${COMMROOF_MPI_${mpi}} ${CMAKE_DL_LIBS})
  target_link_options(commroof-${mpi} PRIVATE ${COMMROOF_RUNTIME_LINK_OPTIONS} LINKER:--exclude-libs,ALL,--gc-sections)
  add_dependencies(commroof commroof-${mpi})
endforeach()
# Only commroof itself loads this one, so it may share the enums of a call.
commroof_may_include(plugins/mpi protocol)

# A library that a user's job loads. NCCL would unload it with its last communicator, but its state has to stay.
function(commroof_job_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${name} MODULE ${sources})
  target_link_libraries(${name} PRIVATE commroof_options ${ARGN})
  target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc
                      LINKER:-z,nodelete,--gc-sections,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${folder}/exports.map)
  add_dependencies(commroof ${name})
endfunction()
commroof_may_include(plugins/tuner)
commroof_job_library(nccl-tuner-commroof tuner)
commroof_may_include(plugins/recorder)
commroof_job_library(commroof-recorder recorder Threads::Threads ${CMAKE_DL_LIBS})

commroof_may_include(plugins/kernels commroof)
if(COMMROOF_HAS_CUDA)
  add_library(commroof_kernels STATIC kernels/compiled.cu)
  target_link_libraries(commroof_kernels PUBLIC commroof_options commroof::all_reduce CUDA::cudart_static)
  set_target_properties(commroof_kernels PROPERTIES CUDA_ARCHITECTURES "${COMMROOF_KERNEL_ARCHITECTURES}"
                                                    POSITION_INDEPENDENT_CODE ON)
  commroof_job_library(commroof-kernels kernels commroof_kernels)
  # The Python package loads it from its own folder.
  set_target_properties(commroof-kernels PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/commroof/torch)
endif()
