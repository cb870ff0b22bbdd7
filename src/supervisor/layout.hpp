#pragma once

#include "protocol/record.hpp"
#include "result/sweep.hpp"
#include "supervisor/cluster.hpp"

namespace commroof::supervisor {

inline constexpr int kMaxSharingRanks = 8;

/// Where the ranks of a measurement go.
struct Layout {
  Medium medium = Medium::gpus;
  int ranks = 0;
  int nodes = 1;
  std::vector<VisibleGpu> gpus{};  ///< Unless there is a cluster: its workers choose their own.
  Library library{};
  bool can_capture_graphs = false;
  std::optional<Cluster> cluster{};  ///< Without one, the supervisor starts the workers itself.
  Strings worker_flags{};            ///< For every worker and probe that the cluster starts.
  std::string shared_folder{};       ///< Where a cluster's workers meet if they have no MPI.

  /// Whether it takes an untimed pass to learn the algorithms.
  [[nodiscard]] bool logs_algorithms() const {
    return medium != Medium::host_memory && family_of(library) != LibraryFamily::own_kernel;
  }
};

/// One rank per GPU; on one GPU, the best sharing that the library allows. Throws if that cannot work.
Layout lay_out_on_gpus(const Inventory& inventory, std::optional<int> ranks);
/// On this host, under that mpirun.
Layout lay_out_on_cpus(const Host& host, std::optional<int> ranks, const Library& mpi,
                       const std::string& mpirun);

/// Whether NVLink joins all the GPUs that the layout uses on this host. Cards that are bridged in pairs are
/// not.
bool is_joined_by_nvlink(const Layout& layout, const Host& host);

/// The commands that run commroof with these arguments on every rank. `folder` is private to them.
std::vector<ChildCommand> worker_commands(const Layout& layout, const Strings& arguments,
                                          const std::string& folder);

/// The settings of this environment that hold on other hosts too.
std::vector<Variable> inherited_variables();

}  // namespace commroof::supervisor
