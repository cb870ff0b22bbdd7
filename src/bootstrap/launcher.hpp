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
  std::optional<MpiAbi> mpi{};  ///< The MPI that it can start.
  bool is_mpis_own = false;
  std::string job_key{};  ///< Tells this job from others that run at the same time.
};

/// The innermost one, since launchers start each other. Throws InputError for variables that make no sense.
Launcher detect_launcher();

}  // namespace commroof::bootstrap
