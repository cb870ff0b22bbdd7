# cmake -S . -B build -DCMAKE_PREFIX_PATH=WHERE_COMMROOF_IS_INSTALLED && cmake --build build && build/all_reduce_example
cmake_minimum_required(VERSION 3.22)
if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
endif()
project(all_reduce_example LANGUAGES CXX CUDA)

find_package(Threads REQUIRED)
if(NOT TARGET commroof::all_reduce)
  find_package(commroof 0.1 REQUIRED)
endif()

add_executable(all_reduce_example main.cu)
target_link_libraries(all_reduce_example PRIVATE commroof::all_reduce Threads::Threads)
