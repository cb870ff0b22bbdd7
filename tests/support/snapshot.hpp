#pragma once

#include <gtest/gtest.h>

#include "support/process.hpp"
#include "util/environment.hpp"
#include "util/files.hpp"

namespace commroof::test {

/// Compares a whole output with a file in tests/snapshots, so that other tests need not quote its wording.
inline void expect_snapshot(const std::string& name, const std::string& text) {
  const std::string path = in_source("tests/snapshots/" + name);
  if (environment_value("COMMROOF_UPDATE_SNAPSHOTS")) write_file_atomically(path, text);
  EXPECT_EQ(text, read_file(path).value_or(""))
      << "If this change is intended, run the test again with COMMROOF_UPDATE_SNAPSHOTS=1.";
}

}  // namespace commroof::test
