add_library(commroof_options INTERFACE)
target_include_directories(commroof_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(commroof_options SYSTEM INTERFACE ${FMT_INCLUDE_DIR})
target_compile_options(commroof_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wconversion;$<$<BOOL:${COMMROOF_WERROR}>:-Werror>>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra,-Wconversion;$<$<BOOL:${COMMROOF_WERROR}>:-Werror=all-warnings>>")

# The .cpp files of a folder under src/ as a library. USES names the layers that it may include; a test holds it to that.
function(commroof_layer name)
  cmake_parse_arguments(layer "" "" "USES;LIBRARIES;EXCEPT;MORE_SOURCES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${name}/*.cpp)
  list(TRANSFORM layer_EXCEPT PREPEND ${name}/)
  list(REMOVE_ITEM sources ${layer_EXCEPT} "")
  add_library(commroof_${name} STATIC ${sources} ${layer_MORE_SOURCES})
  string(JOIN "," allowed src/${name} ${layer_USES})
  if(commroof::all_reduce IN_LIST layer_LIBRARIES)
    string(APPEND allowed ",commroof")
  endif()
  set_property(GLOBAL APPEND PROPERTY COMMROOF_LAYERS ${allowed})
  list(TRANSFORM layer_USES PREPEND commroof_)
  target_link_libraries(commroof_${name} PUBLIC commroof_options ${layer_USES} ${layer_LIBRARIES})
endfunction()
