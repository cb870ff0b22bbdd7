#pragma once

#include <optional>
#include <string>

#include "bootstrap/mpi.hpp"

namespace commroof::bootstrap {

/// What the program that started this process says about it, through the environment.
struct Launcher {
  std::string name{};  ///< Empty if there is none.
  int rank = 0;
  int size = 1;
  bool is_on_one_host = true;   ///< False if that is not known.
  std::optional<MpiAbi> mpi{};  ///< The MPI that this launcher can start.
  bool is_mpirun = false;
  std::string job_key{};  ///< Tells this job from others that run at the same time.
};

/// Finds the innermost launcher, since one may start another. Throws InputError for inconsistent variables.
Launcher detect_launcher();

}  // namespace commroof::bootstrap
