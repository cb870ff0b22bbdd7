#include "support/process.hpp"

namespace commroof::test {
namespace {

class Installed : public WithMpi {
 protected:
  void SetUp() override {
    WithMpi::SetUp();
    if (IsSkipped()) return;
    const Outcome outcome =
        shell(shell_command({"cmake", "--install", executable_folder(), "--prefix", "first"}) +
              " && mv first 'moved here' && ln -s 'moved here/bin/commroof' link");
    ASSERT_EQ(outcome.code, 0) << outcome.err;
  }
};

TEST_F(Installed, ItRunsFromAnyFolderAndFindsItsModules) {
  const Outcome outcome = shell("./link run --backend mpi --quick --max-bytes 64K -o out");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  expect_verified(result_in("out"), 3);
  EXPECT_THAT(read("moved here/share/man/man1/commroof.1"), HasSubstr("\\-\\-fail\\-over PERCENT"));
  EXPECT_EQ(shell("cd 'moved here/lib/commroof/python/commroof/torch' && test -f __init__.py").code, 0);
  EXPECT_THAT(shell("./link profile -o prof --print-env").out,
              HasSubstr("moved here/lib/commroof/libcommroof-recorder.so"));
  EXPECT_THAT(shell("rm 'moved here'/lib/commroof/libnccl-tuner-commroof.so && ./link tune").err,
              HasSubstr("moved here/lib/commroof/libnccl-tuner-commroof.so is missing"));
}

TEST_F(Installed, AnotherProjectFindsTheHeader) {
  write("project/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.22)\nproject(other CXX)\nfind_package(commroof 0.1 REQUIRED)\n"
        "add_library(other OBJECT other.cpp)\ntarget_link_libraries(other commroof::all_reduce)\n");
  write("project/other.cpp", "#if !__has_include(<commroof/all_reduce.cuh>)\n#error\n#endif\n");
  const Outcome outcome =
      shell("cmake -S project -B out -DCMAKE_PREFIX_PATH=\"$PWD/moved here\" && cmake --build out");
  EXPECT_EQ(outcome.code, 0) << outcome.out << outcome.err;
}

/// scripts/quickstart builds only that target.
TEST_F(Installed, BuildingTheBinaryMakesAllThatIsInstalled) {
  if (!file_exists(executable_folder() + "/build.ninja")) GTEST_SKIP() << "not built with Ninja";
  const std::string commands = shell(fmt::format("ninja -C {} -t commands commroof", built(""))).out;
  const std::string names =
      shell("find 'moved here' -name '*.so' -printf '%f ' -o -name '*.1' -printf '%f '").out;
  ASSERT_GE(split_words(names).size(), 3U);
  for (const std::string_view name : split_words(names)) EXPECT_TRUE(contains(commands, name)) << name;
}

/// Without a CUDA toolkit, the build leaves out the emulated kernel tests, and nothing else would say so.
TEST(Build, IncludesTheCudaCode) {
  if (lacks_built_file("commroof-stress")) GTEST_SKIP() << "built without CUDA";
}

class SetupScript : public InFolder {};

TEST_F(SetupScript, KeepsADownloadedMicromambaOnlyIfItHasThePinnedChecksum) {
  // This curl reaches no server. It is called as `curl FLAGS -o FILE URL`.
  write("bin/curl", "#!/bin/sh\necho other >\"$3\"\n");
  ASSERT_EQ(shell(shell_command({"cp", "-r", in_source("scripts"), "."}) + " && chmod +x bin/curl").code, 0);
  const std::string setup = "PATH=$PWD/bin:$PATH scripts/setup micromamba";
  const std::string checksum = shell("echo other | sha256sum").out.substr(0, 64);

  const Outcome refused = shell(setup);
  EXPECT_EQ(refused.code, 1);
  EXPECT_THAT(refused.err, HasSubstr(checksum));
  EXPECT_EQ(shell("ls -A build").out, "");

  ASSERT_EQ(shell(fmt::format("sed -i -E 's/[0-9a-f]{{64}}/{}/' scripts/setup", checksum)).code, 0);
  EXPECT_EQ(shell(setup).code, 0);
  EXPECT_EQ(shell("test -x build/micromamba-* && cat build/micromamba-*").out, "other\n");
}

}  // namespace
}  // namespace commroof::test
