#pragma once

#include "protocol/record.hpp"
#include "result/sweep.hpp"
#include "supervisor/cluster.hpp"

namespace commroof::supervisor {

inline constexpr int kMaxSharingRanks = 8;

/// Describes where the ranks of a job run, and with which library.
struct Layout {
  Medium medium = Medium::gpus;
  int ranks = 0;
  int nodes = 1;
  std::vector<VisibleGpu> gpus{};  ///< A cluster's workers choose their own, and leave this empty.
  Library library{};
  bool can_capture_graphs = false;
  bool under_mps = false;            ///< Ranks that share a GPU are then processes, as in real jobs.
  std::optional<Cluster> cluster{};  ///< Without one, the supervisor starts the workers itself.
  Strings worker_flags{};            ///< Every worker and probe of a cluster gets these.
  std::string shared_folder{};       ///< A cluster's workers rendezvous here if they have no MPI.

  [[nodiscard]] bool ranks_are_threads() const { return medium == Medium::shared_gpu && !under_mps; }
  /// Tells whether the algorithms can be learnt only from the library's log, in an untimed pass.
  [[nodiscard]] bool logs_algorithms() const {
    return medium != Medium::host_memory && family_of(library) != LibraryFamily::own_kernel;
  }
};

/// Puts one rank on each GPU, or shares a single GPU as well as the library allows. Throws if that fails.
Layout lay_out_on_gpus(const Inventory& inventory, std::optional<int> ranks);
Layout lay_out_on_cpus(const Host& host, std::optional<int> ranks, const Library& mpi,
                       const std::string& mpirun);

/// Tells whether NVLink joins all of the layout's GPUs on this host, and not only pairs of them.
bool is_joined_by_nvlink(const Layout& layout, const Host& host);

/// Returns the commands that run commroof with these arguments on every rank.
std::vector<ChildCommand> worker_commands(const Layout& layout, const Strings& arguments,
                                          const std::string& rendezvous_folder);

/// Returns the variables of this process that should be passed on to other hosts.
std::vector<Variable> inherited_variables();

}  // namespace commroof::supervisor
