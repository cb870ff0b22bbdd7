#include "support/process.hpp"

namespace commroof::test {
namespace {

/// Packs this build as a wheel, and installs it with the real pip.
class Wheel : public WithMpi {
 protected:
  void SetUp() override {
    WithMpi::SetUp();
    if (IsSkipped()) return;
    if (lacks_built_file("python-tools/bin/wheel")) GTEST_SKIP() << "run scripts/setup python";
    const Outcome packed =
        shell(fmt::format("PATH=$PATH:{} {} {} \"linux_$(uname -m)\" .", built("python-tools/bin"),
                          shell_command({in_source("packaging/make-wheel")}), built("")));
    ASSERT_EQ(packed.code, 0) << packed.out << packed.err;
  }

  /// Gives the installation an NCCL where PyTorch's packages have theirs, and checks it from outside.
  void expect_it_to_work(const std::string& prefix, const std::string& site, const std::string& python) {
    const std::string commroof = prefix + "/bin/commroof";
    const Outcome measured = shell(commroof + " run --backend mpi --quick --max-bytes 64K -o out");
    ASSERT_EQ(measured.code, 0) << measured.err;
    expect_verified(result_in("out"), 3);
    EXPECT_THAT(shell(commroof + " profile -o prof --print-env").out,
                HasSubstr(prefix + "/libexec/commroof/libcommroof-recorder.so"));
    EXPECT_EQ(
        shell(python +
              " -c 'import commroof; print(len(commroof.report(\"out\").json[\"runs\"]), commroof.__file__)'")
            .out,
        fmt::format("3 {}/commroof/__init__.py\n", path(site)));

    ASSERT_EQ(shell(fmt::format("for folder in {}/nvidia/nccl/lib other; do mkdir -p $folder; cp {} "
                                "$folder/libnccl.so.2; done",
                                site, built("stand_ins/libnccl_stand_in.so")))
                  .code,
              0);
    const auto found_nccl = [&](const std::string& variables) {
      const Outcome probe =
          shell(fmt::format("STAND_IN_VERSION=22809 {} {} probe --library-only", variables, commroof));
      EXPECT_EQ(probe.code, 0) << probe.err;
      return std::get<Inventory>(records_in(probe.out).at(0)).library.path.value_or("");
    };
    EXPECT_THAT(found_nccl("NCCL_HOME=other"), HasSubstr(site + "/nvidia/nccl/lib/libnccl.so.2"));
    EXPECT_THAT(found_nccl("LD_LIBRARY_PATH=$PWD/other"), HasSubstr("other/libnccl.so.2"));
  }
};

TEST_F(Wheel, WorksInAnEnvironmentThatIsNotActivated) {
  const Outcome installed = shell(fmt::format(
      "{0} -m venv --without-pip env && {0} -m pip -q --python env/bin/python install --no-index *.whl",
      built("python-tools/bin/python")));
  ASSERT_EQ(installed.code, 0) << installed.err;
  expect_it_to_work("env", std::string(trim(shell("echo env/lib/python3.[0-9][0-9]/site-packages").out)),
                    "env/bin/python");
}

TEST_F(Wheel, WorksInATargetFolder) {
  const std::string python = built("python-tools/bin/python");
  const Outcome installed = shell(python + " -m pip -q install --no-index --target site *.whl");
  ASSERT_EQ(installed.code, 0) << installed.err;
  expect_it_to_work("site", "site", "PYTHONPATH=site " + python);
}

}  // namespace
}  // namespace commroof::test
