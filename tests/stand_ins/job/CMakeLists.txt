# A made-up job and the libraries under it, which drive the recorder without a GPU. They have a folder of their own,
# so that no other test finds this driver.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand_ins/job)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
include_directories(../..)
link_libraries(commroof_options Threads::Threads ${CMAKE_DL_LIBS})
add_compile_options(-O0)
# These and the recorder each declare the C interfaces for themselves, so Clang would find that the types' names differ.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)

add_library(stand_in_cuda SHARED cuda.cpp)
set_target_properties(stand_in_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
add_library(stand_in_cupti SHARED cupti.cpp)
set_target_properties(stand_in_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13)
target_link_libraries(stand_in_cupti PRIVATE stand_in_cuda)
add_library(framework MODULE framework.cpp)
target_link_libraries(framework PRIVATE stand_in_cupti)
# Its imports are then read-only, which is the harder case for the recorder.
target_link_options(framework PRIVATE LINKER:-z,now,-z,relro)
add_executable(job job.cpp)
target_link_libraries(job PRIVATE stand_in_cuda)
add_dependencies(job framework)
