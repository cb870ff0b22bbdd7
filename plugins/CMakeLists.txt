# Libraries that are loaded at run time. They link nothing from src/.

foreach(mpi IN LISTS COMMROOF_MPIS)
  add_library(commroof-${mpi} MODULE mpi/module.cpp)
  target_link_libraries(commroof-${mpi} PRIVATE commroof_options ${COMMROOF_MPI_${mpi}} ${CMAKE_DL_LIBS})
  target_link_options(commroof-${mpi} PRIVATE ${COMMROOF_RUNTIME_LINK_OPTIONS} LINKER:--exclude-libs,ALL,--gc-sections)
  add_dependencies(commroof commroof-${mpi})
endforeach()
# Only commroof itself loads this one, so it may share the enums of a call.
commroof_may_include(plugins/mpi protocol)

add_library(nccl-tuner-commroof MODULE tuner/plugin.cpp tuner/rules.cpp)
target_link_libraries(nccl-tuner-commroof PRIVATE commroof_options)
# NCCL unloads a tuner with its last communicator, and the rules must stay the same for the next one.
target_link_options(nccl-tuner-commroof PRIVATE -static-libstdc++ -static-libgcc
                    LINKER:-z,nodelete,--gc-sections,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/tuner/exports.map)
add_dependencies(commroof nccl-tuner-commroof)
commroof_may_include(plugins/tuner)
