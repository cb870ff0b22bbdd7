#include "backends/cuda/stress/stress.hpp"

#include <memory>

#include "cli/command.hpp"
#include "commroof/communicator/plan.hpp"

namespace commroof::cli {

/// The worker of the self-test "own-kernel-stress".
Command stress_command() {
  struct Options {
    int ranks = 2;
    int calls = 1;
    bool threads = false;
  };
  auto o = std::make_shared<Options>();
  return {.name = "stress",
          .options = {value("--ranks", "N", "Number of ranks", o->ranks, as_integer(2, kernel::kMostRanks)),
                      value("--calls", "N", "Number of calls", o->calls, as_integer(1)),
                      flag("--threads", "Make the ranks threads instead of processes", o->threads)},
          .run = [o](const Strings& /*command_line*/) {
            const stress::StressRequest request{o->ranks, static_cast<std::uint64_t>(o->calls)};
            const bool is_right =
                o->threads ? stress::run_as_threads(request) : stress::run_as_processes(request);
            return is_right ? ExitCode::fine : ExitCode::problem_found;
          }};
}

}  // namespace commroof::cli
