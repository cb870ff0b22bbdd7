#pragma once

#include <memory>
#include <optional>

#include "bootstrap/launcher.hpp"
#include "bootstrap/rank_group.hpp"
#include "util/clock.hpp"
#include "util/text.hpp"

namespace commroof::bootstrap {

/// All processes that a launcher started together, like MPI_COMM_WORLD, and this process's place among them.
struct World {
  std::unique_ptr<RankGroup> processes;
  Strings hosts{};     ///< The host name of each process.
  Strings nodes{};     ///< The `node_identity` of each process.
  int local_rank = 0;  ///< The index of this process within its node.
  int local_size = 1;
};

struct JoinOptions {
  std::optional<std::string> rendezvous{};  ///< A folder that all processes see.
  bool needs_mpi = false;
  Seconds timeout{300};  ///< How long a rendezvous through a folder waits for all processes.
};

/// Under an mpirun this joins through MPI. Otherwise it uses the given folder, a private folder if all
/// processes are on one host, or the launcher's MPI. Throws if the processes cannot form one job.
World join_world(const Launcher& launcher, const JoinOptions& options);

/// This text is equal for processes that NCCL considers to be on one node.
std::string node_identity();

}  // namespace commroof::bootstrap
