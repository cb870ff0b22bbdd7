#pragma once

#include <memory>
#include <optional>

#include "job/group.hpp"

namespace commroof::job {

/// This process's place among those that were started together.
struct Job {
  std::unique_ptr<Group> processes;
  int local_rank = 0;  ///< Among the processes of this host.
  int local_size = 1;
};

struct JoinOptions {
  std::optional<std::string> rendezvous{};  ///< A folder to meet in.
  bool needs_mpi = false;
};

/// Joins through the folder if there is one, through MPI under mpirun, and otherwise stands alone.
Job join(const JoinOptions& options);

}  // namespace commroof::job
