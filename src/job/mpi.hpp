#pragma once

#include <memory>

#include "core/result.hpp"
#include "job/group.hpp"
#include "job/mpi_module.hpp"

namespace commroof::job {

/// Loads the module on first use, without starting MPI. Throws MeasurementError.
const MpiModule& mpi_module();
Library mpi_library();

/// Throws MeasurementError unless the code means success.
void check_mpi(int code, std::string_view doing);

/// Starts MPI.
std::unique_ptr<Group> join_mpi_world();

}  // namespace commroof::job
