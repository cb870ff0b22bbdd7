#pragma once

#include "core/record.hpp"
#include "core/sweep.hpp"
#include "study/child.hpp"

namespace commroof::study {

/// Where the ranks of a measurement go.
struct Layout {
  Medium medium = Medium::gpus;
  int ranks = 0;
  std::vector<VisibleGpu> gpus{};
  Library library{};
  bool can_capture_graphs = false;
};

/// One rank per GPU; on one GPU, the best sharing that the library allows. Throws if that cannot work.
Layout lay_out_on_gpus(const Inventory& inventory, std::optional<int> ranks);
Layout lay_out_on_cpus(const Host& host, std::optional<int> ranks, const Library& mpi);

/// The commands that run `commroof bench` with these arguments on every rank. `folder` is private to them.
std::vector<Command> worker_commands(const Layout& layout, const Strings& bench_arguments,
                                     const std::string& folder);

/// Throws MeasurementError if there is none.
std::string find_mpirun();

}  // namespace commroof::study
