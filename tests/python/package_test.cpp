#include "support/process.hpp"

namespace commroof::test {
namespace {

class PythonPackage : public InFolder {};

TEST_F(PythonPackage, PassesItsTestsWithoutAGpu) {
  if (lacks_built_file("python-tools/bin/pytest")) GTEST_SKIP() << "run scripts/setup python";
  if (lacks_built_file("python/commroof/torch/libcommroof-kernels.so")) GTEST_SKIP() << "built without CUDA";
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "Python cannot load a library that was built with ASan";
#endif
  const Outcome outcome =
      shell(fmt::format("TORCHINDUCTOR_CACHE_DIR=$PWD PYTHONPATH={} {} -q {}", built("python"),
                        built("python-tools/bin/pytest"), shell_command({in_source("tests/python")})));
  EXPECT_EQ(outcome.code, 0) << outcome.out << outcome.err;
}

}  // namespace
}  // namespace commroof::test
