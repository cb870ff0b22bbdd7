#pragma once

#include "bench/meter.hpp"
#include "cli/hardware_options.hpp"
#include "core/environment.hpp"
#include "core/sweep.hpp"

namespace commroof::cli {

struct BenchOptions {
  HardwareOptions hardware{};
  std::vector<Collective> collectives{};
  SizeRange sizes{};
  int threads = 1;
  int warmups = 1;
  int iterations = 20;
  int graph_launches = 0;
  int checks = 1;
  double timeout_s = 0;
  bool adaptive = false;
  stats::StoppingRule rule{};
  std::vector<Launch> launches{};
  bool share_gpu = false;
  std::vector<Variable> environment{};
  std::optional<std::string> rendezvous{};
  bool json = false;
  bool records = false;
  bool attribute = false;
};

/// Runs this process's ranks.
ExitCode run_worker(const BenchOptions& options);

}  // namespace commroof::cli
