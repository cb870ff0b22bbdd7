# Puts the text of each file in studies/ into the binary.
file(GLOB study_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/studies/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${study_files})
set(entries "")
foreach(path IN LISTS study_files)
  cmake_path(GET path STEM name)
  file(READ ${path} text)
  string(APPEND entries "    BuiltInStudy{\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/study/built_in_studies.hpp @ONLY CONTENT [[
#pragma once

#include <array>
#include <string_view>

struct BuiltInStudy {
  std::string_view name;
  std::string_view text;
};

inline constexpr std::array kBuiltInStudies{
@entries@};
]])
