#pragma once

#include <memory>

#include "bench/backend.hpp"

namespace commroof::backends {

/// MPI's collectives in host memory. MPI must have been started.
std::unique_ptr<bench::Backend> open_mpi_backend();

}  // namespace commroof::backends
