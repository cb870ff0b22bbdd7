find_path(CMINPACK_INCLUDE_DIR cminpack.h PATH_SUFFIXES cminpack-1)
find_library(CMINPACK_LIBRARY cminpack)
if(NOT CMINPACK_INCLUDE_DIR OR NOT CMINPACK_LIBRARY)
  message(STATUS "No C/C++ Minpack: building without commroof-calibrate")
  return()
endif()

add_executable(commroof-calibrate all_reduce_table.cpp fit.cpp headers.cpp main.cpp measured_tpots.cpp scatter.cpp
                                  validation.cpp)
target_include_directories(commroof-calibrate SYSTEM PRIVATE ${CMINPACK_INCLUDE_DIR})
target_compile_options(commroof-calibrate PRIVATE ${COMMROOF_COLD_OPTIONS})
target_link_libraries(commroof-calibrate PRIVATE commroof_readers commroof_report ${CMINPACK_LIBRARY})
