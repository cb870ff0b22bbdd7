#pragma once

#include <memory>

#include "bench/backend.hpp"

namespace commroof::backends {

/// Why MPI cannot run this, if it cannot.
std::optional<std::string> why_mpi_cannot(const Call& call);

/// MPI's collectives in host memory, within one group of the processes. Collective; MPI must have been
/// started. The ranks of a host share `memory`.
std::unique_ptr<bench::Backend> open_mpi_backend(const bench::Seat& seat, int group, Bytes memory);

}  // namespace commroof::backends
