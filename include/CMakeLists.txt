# The all-reduce header as the target commroof::all_reduce. This folder also works alone, through add_subdirectory.
add_library(commroof_all_reduce INTERFACE)
add_library(commroof::all_reduce ALIAS commroof_all_reduce)
target_include_directories(commroof_all_reduce INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                                                         $<INSTALL_INTERFACE:include>)
set_target_properties(commroof_all_reduce PROPERTIES EXPORT_NAME all_reduce)
target_compile_features(commroof_all_reduce INTERFACE cxx_std_17)
