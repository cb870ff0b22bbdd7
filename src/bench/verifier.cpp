#include "bench/verifier.hpp"

#include <algorithm>

namespace commroof::bench {
namespace {

/// What a rank tells the others. Short texts in place of strings, so that it travels as bytes.
struct RankVerdict {
  std::uint64_t count = 0;
  std::uint64_t index = 0;
  std::array<char, 32> found{};
  std::array<char, 32> expected{};
};

std::optional<Segment> expected_result(Driver& driver, const Workload& workload, int member,
                                       std::uint32_t salt) {
  const Operation operation = driver.operation(workload, member);
  std::optional<Segment> expected = output_of(workload.call, operation, driver.seat().ranks, salt);
  if (expected) expected->region = driver.backend().result_of(workload.call, operation);
  return expected;
}

/// In place, the input then covers some or all of the poison.
void lay_out_data(Driver& driver, const Workload& workload, int member, std::uint32_t salt) {
  const Operation operation = driver.operation(workload, member);
  const bool is_covered = operation.is_in_place() && operation.output.bytes <= operation.input.bytes;
  if (auto poison = expected_result(driver, workload, member, salt); poison && !is_covered) {
    poison->pattern.is_poison = true;
    driver.backend().fill(member, *poison);
  }
  driver.backend().fill(member, input_of(workload.call, operation, driver.seat().ranks, salt));
}

RankVerdict judge_result(Driver& driver, const Workload& workload, int member, std::uint32_t salt) {
  const auto expected = expected_result(driver, workload, member, salt);
  const Differences wrong = expected ? driver.backend().compare(member, *expected) : Differences{};
  RankVerdict verdict{wrong.count, wrong.first};
  if (wrong.count > 0) {
    const ElementTexts texts = describe_element(*expected, wrong.first, wrong.found_bits);
    texts.found.copy(verdict.found.data(), verdict.found.size() - 1);
    texts.expected.copy(verdict.expected.data(), verdict.expected.size() - 1);
  }
  return verdict;
}

void add_ranks(Verdict& verdict, const std::vector<std::vector<RankVerdict>>& by_thread) {
  int rank = 0;
  for (const std::vector<RankVerdict>& members : by_thread) {
    for (const RankVerdict& own : members) {
      verdict.wrong = verdict.wrong.value_or(0) + own.count;
      if (own.count > 0 && !verdict.first_wrong)
        verdict.first_wrong = Mismatch{rank, own.index, own.found.data(), own.expected.data()};
      ++rank;
    }
  }
}

}  // namespace

Seconds time_lone_operation(Driver& driver, const Workload& workload) {
  Seconds mine{};
  driver.with_loop(workload, {}, [&](const auto& launch) {
    const Stopwatch stopwatch;
    launch();
    driver.wait();
    mine = stopwatch.elapsed();
  });
  return std::ranges::max(driver.gather_one(mine));
}

Verdict verify(Driver& driver, const Workload& workload, int checks, std::uint32_t& salt) {
  Verdict verdict;
  if (workload.placement == Placement::in_place && !traits(workload.call.collective).works_in_place)
    return verdict;
  const int members = driver.seat().members;
  for (int check = 0; check < checks && !verdict.first_wrong; ++check) {
    ++salt;
    for (int member = 0; member < members; ++member) lay_out_data(driver, workload, member, salt);
    driver.wait();
    verdict.time = time_lone_operation(driver, workload);
    std::vector<RankVerdict> mine;
    mine.reserve(static_cast<std::size_t>(members));
    for (int member = 0; member < members; ++member)
      mine.push_back(judge_result(driver, workload, member, salt));
    add_ranks(verdict, driver.gather(mine));
  }
  return verdict;
}

}  // namespace commroof::bench
