#pragma once

#include <memory>

#include "bootstrap/group.hpp"
#include "plugins/mpi/module.hpp"
#include "result/result.hpp"

namespace commroof::bootstrap {

/// MPICH's is also that of Intel MPI, MVAPICH and Cray's.
enum class MpiAbi : std::uint8_t { open_mpi, mpich };

/// Open MPI's, unless only MPICH's module or launcher is there.
MpiAbi usual_mpi_abi();
/// Does not start MPI. Throws MeasurementError.
void load_mpi_module(MpiAbi abi);
/// The one that was loaded.
const MpiModule& mpi_module();
Library mpi_library();

/// Throws MeasurementError unless the code means success.
void check_mpi(int code, std::string_view doing);

/// Starts MPI.
std::unique_ptr<Group> join_mpi_world();

}  // namespace commroof::bootstrap
