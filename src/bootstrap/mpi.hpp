#pragma once

#include <memory>

#include "bootstrap/rank_group.hpp"
#include "plugins/mpi/module.hpp"
#include "result/library.hpp"

namespace commroof::bootstrap {

/// Intel MPI, MVAPICH and Cray MPI have MPICH's ABI.
enum class MpiAbi : std::uint8_t { open_mpi, mpich };

/// Returns Open MPI's ABI, unless only MPICH's module or launcher is installed.
MpiAbi usual_mpi_abi();
/// Loads the module for that ABI, or for the usual one, without starting MPI. Throws MeasurementError.
void load_mpi_module(std::optional<MpiAbi> wanted);
const MpiModule& mpi_module();
Library mpi_library();

/// Throws LibraryError unless the code means success.
void check_mpi(int code, std::string_view doing);

/// Starts MPI.
std::unique_ptr<RankGroup> join_mpi_world();

}  // namespace commroof::bootstrap
