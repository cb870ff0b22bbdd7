// The check of the layers must be able to fail.

#include "support/process.hpp"

namespace commroof::test {
namespace {

class LayerCheck : public InFolder {};

TEST_F(LayerCheck, RefusesAWrongIncludeAMissingFolderAndAnUnlistedOne) {
  write("src/low/a.hpp", "");
  write("src/high/deep/b.cpp", "#include \"low/a.hpp\"\n");
  const auto code = [&](const char* layers) {
    return shell(shell_command({in_source("tests/check-layers"), "."}) + " " + layers).code;
  };
  EXPECT_EQ(code("src/low src/high,low"), 0);
  EXPECT_EQ(code("src/low src/high"), 1);
  EXPECT_EQ(code("src/low src/high,low src/gone"), 1);
  EXPECT_EQ(code("src/high,low"), 1);
}

}  // namespace
}  // namespace commroof::test
