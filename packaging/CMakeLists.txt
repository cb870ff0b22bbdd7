# What `cmake --install` and CPack deliver. The folders are fixed, since the binary finds its modules from its own place.

list(TRANSFORM COMMROOF_MPIS PREPEND commroof- OUTPUT_VARIABLE modules)
# A library outside the system's folders, as in a conda environment, must still be found.
set_target_properties(commroof ${modules} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS commroof DESTINATION bin)
install(TARGETS nccl-tuner-commroof commroof-recorder ${modules} DESTINATION lib/commroof)
install(DIRECTORY ../python/commroof DESTINATION lib/commroof/python PATTERN __pycache__ EXCLUDE)
if(COMMROOF_HAS_CUDA)
  install(TARGETS commroof-kernels DESTINATION lib/commroof/python/commroof/torch)
endif()

install(DIRECTORY ../include/commroof DESTINATION include)
install(TARGETS commroof_all_reduce EXPORT commroof)
install(EXPORT commroof NAMESPACE commroof:: FILE commroofConfig.cmake DESTINATION share/cmake/commroof)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(commroofConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/commroofConfigVersion.cmake DESTINATION share/cmake/commroof)

install(FILES ${PROJECT_BINARY_DIR}/src/commroof.1 DESTINATION share/man/man1)
install(FILES completion.bash RENAME commroof DESTINATION share/bash-completion/completions)
# Debian's zsh looks only in the second.
foreach(folder site-functions vendor-completions)
  install(FILES completion.zsh RENAME _commroof DESTINATION share/zsh/${folder})
endforeach()
install(FILES ../README.md ../CHANGELOG.md ../LICENSE ../NOTICE DESTINATION share/doc/commroof)
install(DIRECTORY ../docs ../examples DESTINATION share/doc/commroof)
install(DIRECTORY kubernetes DESTINATION share/doc/commroof/packaging)
install(FILES Dockerfile DESTINATION share/doc/commroof/packaging)
# scripts/package collects them from the very packages that it builds with.
install(DIRECTORY ${PROJECT_BINARY_DIR}/licenses DESTINATION share/doc/commroof OPTIONAL)

# make-wheel packs this with the installed files.
configure_file(METADATA.in METADATA)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_FILE_NAME commroof-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The commroof authors")
set(CPACK_PACKAGE_DESCRIPTION "commroof measures NCCL, and reads the logs, dumps and traces of GPU jobs. It
says why a job crashed, hung or is slow, whether a node is healthy, how to split
a model, and whether a change helped.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "openmpi-bin, libcurl4 | libcurl4t64, libsqlite3-0")
if(COMMROOF_MPI_HEADERS)
  # Not what the linker saw, which would make each MPI a dependency: scripts/package has checked the symbols.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28)")
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
include(CPack)
