#pragma once

#include <memory>
#include <optional>

#include "bootstrap/group.hpp"
#include "bootstrap/launcher.hpp"
#include "util/clock.hpp"
#include "util/text.hpp"

namespace commroof::bootstrap {

/// This process's place among those that were started together.
struct Job {
  std::unique_ptr<Group> processes;
  Strings hosts{};     ///< Of each process.
  Strings nodes{};     ///< Of each process: its `node_identity`.
  int local_rank = 0;  ///< Among the processes of this node.
  int local_size = 1;
};

struct JoinOptions {
  std::optional<std::string> rendezvous{};  ///< A folder that all processes see.
  bool needs_mpi = false;
  Seconds patience{300};  ///< For all to come to a folder.
};

/// Joins through MPI under an mpirun; else through the given folder, a private one if all are on one host,
/// or the launcher's MPI. Throws if the processes cannot meet, or come to see themselves as separate jobs.
Job join_ranks(const Launcher& launcher, const JoinOptions& options);

/// Equal for processes that NCCL takes to be on one node.
std::string node_identity();

}  // namespace commroof::bootstrap
