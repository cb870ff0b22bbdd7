#include "bench/verifier.hpp"

#include <algorithm>

namespace commroof::bench {
namespace {

/// What a rank tells the others. It has arrays in place of strings so that it can be copied as bytes.
struct RankMismatches {
  std::uint64_t count = 0;
  std::uint64_t index = 0;
  std::array<char, 32> found{};
  std::array<char, 32> expected{};
};

std::optional<Segment> expected_result(LoopRunner& runner, const Workload& workload, int local_id,
                                       std::uint32_t salt) {
  const Operation operation = runner.operation(workload, local_id);
  std::optional<Segment> expected = output_of(workload.call, operation, runner.local_ranks().comm_size, salt);
  if (!expected) return std::nullopt;
  expected->region = workload.call.hidden_size > 0 ? epilogue_of(workload.call, operation).new_residual
                                                   : runner.backend().result_of(workload.call, operation);
  return expected;
}

void fill_epilogue(LoopRunner& runner, const Workload& workload, int local_id, std::uint32_t salt) {
  const Operation operation = runner.operation(workload, local_id);
  const Epilogue epilogue = epilogue_of(workload.call, operation);
  Segment poison = expected_result(runner, workload, local_id, salt).value();
  poison.pattern.is_poison = true;
  for (const Region& region : {epilogue.new_residual, operation.output}) {
    poison.region = region;
    runner.backend().fill(local_id, poison);
  }
  runner.backend().fill(local_id,
                        residual_of(workload.call, epilogue.residual, runner.local_ranks().comm_size, salt));
  runner.backend().fill(local_id, weight_of(workload.call, epilogue.weight, salt));
}

/// Poisons the output and then fills the input, which in place overwrites some or all of the poison.
void fill_buffers(LoopRunner& runner, const Workload& workload, int local_id, std::uint32_t salt) {
  const Operation operation = runner.operation(workload, local_id);
  const bool is_covered = operation.is_in_place() && operation.output.bytes <= operation.input.bytes;
  if (workload.call.hidden_size > 0) {
    fill_epilogue(runner, workload, local_id, salt);
  } else if (auto poison = expected_result(runner, workload, local_id, salt); poison && !is_covered) {
    poison->pattern.is_poison = true;
    runner.backend().fill(local_id, *poison);
  }
  runner.backend().fill(local_id, input_of(workload.call, operation, runner.local_ranks().comm_size, salt));
}

RankMismatches check_output(LoopRunner& runner, const Workload& workload, int local_id, std::uint32_t salt) {
  const auto expected = expected_result(runner, workload, local_id, salt);
  Mismatches wrong = expected ? runner.backend().compare(local_id, *expected) : Mismatches{};
  const bool checks_norm = workload.call.hidden_size > 0 && wrong.count == 0;
  if (checks_norm)
    wrong = runner.backend().compare_normalised(workload.call, runner.operation(workload, local_id));
  RankMismatches checked{wrong.count, wrong.first};
  if (wrong.count > 0) {
    ElementTexts texts = describe_element(*expected, wrong.first, wrong.found_bits);
    if (checks_norm) texts.expected = "the RMSNorm of the new residual";
    texts.found.copy(checked.found.data(), checked.found.size() - 1);
    texts.expected.copy(checked.expected.data(), checked.expected.size() - 1);
  }
  return checked;
}

void add_ranks(Verification& checked, const std::vector<std::vector<RankMismatches>>& by_thread) {
  int rank = 0;
  for (const std::vector<RankMismatches>& of_thread : by_thread) {
    for (const RankMismatches& own : of_thread) {
      checked.wrong = checked.wrong.value_or(0) + own.count;
      if (own.count > 0 && !checked.first_wrong)
        checked.first_wrong = Mismatch{rank, own.index, own.found.data(), own.expected.data()};
      ++rank;
    }
  }
}

}  // namespace

Seconds time_lone_operation(LoopRunner& runner, const Workload& workload) {
  Seconds mine{};
  runner.with_loop(workload, {}, [&](const auto& launch) {
    const Stopwatch stopwatch;
    launch();
    runner.wait();
    mine = stopwatch.elapsed();
  });
  return std::ranges::max(runner.gather_one(mine));
}

Verification verify(LoopRunner& runner, const Workload& workload, int checks, std::uint32_t& salt) {
  Verification checked;
  if (workload.placement == Placement::in_place && !traits(workload.call.collective).works_in_place)
    return checked;
  const int local_count = runner.local_ranks().count;
  for (int check = 0; check < checks && !checked.first_wrong; ++check) {
    ++salt;
    for (int local_id = 0; local_id < local_count; ++local_id) fill_buffers(runner, workload, local_id, salt);
    runner.wait();
    checked.time = time_lone_operation(runner, workload);
    std::vector<RankMismatches> mine;
    mine.reserve(static_cast<std::size_t>(local_count));
    for (int local_id = 0; local_id < local_count; ++local_id)
      mine.push_back(check_output(runner, workload, local_id, salt));
    add_ranks(checked, runner.gather(mine));
  }
  return checked;
}

}  // namespace commroof::bench
