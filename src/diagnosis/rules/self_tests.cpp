#include "diagnosis/rules.hpp"

namespace commroof::diagnosis::rules {

Findings self_test_failed(const Result& result) {
  Findings findings;
  for (const SelfTest& test : result.self_tests) {
    if (test.status != SelfTest::Status::failed) continue;
    findings.push_back(
        {.id = FindingId::self_test_failed,
         .level = Level::error,
         .message =
             fmt::format("The self-test '{}' failed: {}", test.name, test.remark.value_or("see its log.")),
         .remedy = "The fault may be in the machine, in NCCL or in commroof. Its log is in the folder logs/. "
                   "If other NCCL jobs work here, send the whole folder to commroof's developers."});
  }
  return findings;
}

}  // namespace commroof::diagnosis::rules
