#include "support/process.hpp"

namespace commroof::test {
namespace {

class PythonPackage : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    if (lacks_built_file("python-tools/bin/pytest")) GTEST_SKIP() << "run scripts/setup python";
  }

  void expect_pytest_to_pass(const std::string& file) {
    const Outcome outcome = shell(fmt::format("TORCHINDUCTOR_CACHE_DIR=$PWD PYTHONPATH={} {} -q {}",
                                              built("python"), built("python-tools/bin/pytest"),
                                              shell_command({in_source("tests/python/" + file)})));
    EXPECT_EQ(outcome.code, 0) << outcome.out << outcome.err;
  }
};

TEST_F(PythonPackage, ItsReadingCommandsPassTheirTests) { expect_pytest_to_pass("test_reading.py"); }

TEST_F(PythonPackage, ItsKernelsPassTheirTestsWithoutAGpu) {
  if (lacks_built_file("python/commroof/torch/libcommroof-kernels.so")) GTEST_SKIP() << "built without CUDA";
#ifdef COMMROOF_SANITIZED
  GTEST_SKIP() << "Python cannot load a library that was built with ASan";
#endif
  expect_pytest_to_pass("test_package.py");
}

}  // namespace
}  // namespace commroof::test
