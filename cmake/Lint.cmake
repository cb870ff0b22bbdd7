# What scripts/lint needs from the build: the compiler's flags, and which sources cannot be parsed on this machine.

# Nothing builds this target. It only adds an entry to compile_commands.json with the flags of all the code together,
# which clang-tidy then uses for every file of the same name.
set(lint_source ${PROJECT_BINARY_DIR}/lint/UnifiedSource.cpp)
file(CONFIGURE OUTPUT ${lint_source} CONTENT "")
add_library(lint_flags OBJECT EXCLUDE_FROM_ALL ${lint_source})
set_target_properties(lint_flags PROPERTIES UNITY_BUILD OFF)
target_link_libraries(lint_flags PRIVATE test_support CLI11::CLI11 $<TARGET_NAME_IF_EXISTS:MPI::MPI_CXX>)
target_compile_definitions(lint_flags PRIVATE COMMROOF_VERSION="" STAND_IN_CALLS=2)
# These are the folders that some target includes privately, and the one that nvcc adds by itself.
list(TRANSFORM CUDAToolkit_INCLUDE_DIRS APPEND /cccl OUTPUT_VARIABLE cccl_folders)
foreach(folder ${PROJECT_BINARY_DIR}/src/generated ${CMINPACK_INCLUDE_DIR} ${NCCL_INCLUDE_DIR} ${NVML_INCLUDE_DIR} ${CUPTI_INCLUDE_DIR}
               ${UTFCPP_INCLUDE_DIR} ${cccl_folders})
  if(folder)
    target_include_directories(lint_flags SYSTEM PRIVATE ${folder})
  endif()
endforeach()

set_property(SOURCE ${lint_source} PROPERTY COMPILE_OPTIONS
  # Clang lags behind the CUDA toolkits, so kernels are checked as the plain C++ that they also are.
  "-D__launch_bounds__(...)=" "-DatomicAdd(to,more)=(*(to)+=(more))" -Wno-attributes -Wno-unknown-pragmas
  # The other flags are meant for GCC and its library.
  -Wno-error -Wno-deprecated-declarations -Wno-sign-conversion -Wno-unused-command-line-argument)

set(lacking_headers "")
function(lint_needs target sources)
  if(NOT TARGET ${target})
    set(lacking_headers "${lacking_headers}${sources}\n" PARENT_SCOPE)
  endif()
endfunction()
lint_needs(commroof_kernels [[\.cu$|/cuda/|^plugins/kernels/|^tests/kernel/]])
lint_needs(commroof-calibrate ^calibration/)
lint_needs(nccl_abi ^tests/abi/nccl)
lint_needs(nvml_abi ^tests/abi/nvml)
lint_needs(cupti_abi ^tests/abi/cupti)
file(WRITE ${PROJECT_BINARY_DIR}/lint/lacking-headers "${lacking_headers}")
