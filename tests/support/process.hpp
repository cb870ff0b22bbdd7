#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "protocol/record.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace commroof::test {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

struct Outcome {
  int code;
  std::string out;
  std::string err;
};

/// Returns the path of a file that the build put beside the test program.
std::string built(const std::string& name);

std::string in_source(const std::string& name);

/// Returns the content of a file in tests/samples.
std::string sample(const std::string& name);

/// These say whether a test must skip. CI may skip nothing, so there they also fail the test.
bool lacks_program(const std::string& program);
bool lacks_built_file(const std::string& name);

/// Joins wrapped lines, so that a test need not know where they break.
std::string unwrapped(const std::string& text);

std::vector<Record> records_in(const std::string& output);

inline constexpr std::string_view kEveryCollective =
    "all_reduce,all_gather,reduce_scatter,broadcast,reduce,alltoall,gather,scatter,sendrecv,hypercube";

/// Expects that many complete runs, in which every point that can be verified was verified and is right.
void expect_verified(const Result& result, std::size_t runs);

/// Runs shell commands in a folder of its own, with the real `commroof` on the PATH.
class InFolder : public ::testing::Test {
 protected:
  Outcome shell(const std::string& script) const;
  [[nodiscard]] std::string path(const std::string& name) const { return folder_.path() + "/" + name; }
  /// Fails the test if there is no such file.
  [[nodiscard]] std::string read(const std::string& name) const;
  void write(const std::string& name, std::string_view content) const;
  [[nodiscard]] Result result_in(const std::string& folder) const;
  /// Returns the processes that `shell` started and that still run after a few seconds.
  [[nodiscard]] Strings survivors() const;

 private:
  TemporaryFolder folder_;
};

/// Skips, except in CI, where commroof was built without MPI.
class WithMpi : public InFolder {
 protected:
  void SetUp() override;
};

/// Skips, except in CI, where a process may not make network namespaces of its own.
class WithHosts : public WithMpi {
 protected:
  void SetUp() override;
  /// Runs the script on n1, one of that many hosts. The others are entered with an empty environment.
  Outcome on_hosts(int count, const std::string& script) const;
};

struct Refusal {
  const char* name;
  const char* script;  ///< It finds the stand-in libraries in $STAND_INS.
  int code;
  const char* message;
};

class Refuses : public WithMpi, public ::testing::WithParamInterface<Refusal> {};

}  // namespace commroof::test
