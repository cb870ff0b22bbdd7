#include "bootstrap/launcher.hpp"

#include <unistd.h>

#include "protocol/record.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace commroof::bootstrap {
namespace {

bool is_set(const char* name) { return environment_value(name).has_value(); }
std::string text_of(const char* name) { return environment_value(name).value_or(""); }

Launcher from_variables(std::string name, const char* rank_variable, const char* size_variable) {
  constexpr int kMaxProcesses = 1 << 20;
  const auto rank = parse_count(text_of(rank_variable));
  const auto size = parse_count(text_of(size_variable));
  if (!rank || !size || *rank >= *size || *size > kMaxProcesses) {
    throw InputError(fmt::format("{}='{}' and {}='{}' are not a rank and a number of processes.",
                                 rank_variable, text_of(rank_variable), size_variable,
                                 text_of(size_variable)));
  }
  return {.name = std::move(name), .rank = *rank, .size = *size, .is_on_one_host = *size == 1};
}

Launcher under_torchrun() {
  Launcher launcher = from_variables("torchrun", "RANK", "WORLD_SIZE");
  launcher.is_on_one_host = text_of("LOCAL_WORLD_SIZE") == text_of("WORLD_SIZE");
  launcher.job_key =
      join({text_of("TORCHELASTIC_RUN_ID"), text_of("MASTER_ADDR"), text_of("MASTER_PORT")}, " ");
  return launcher;
}

Launcher under_mpirun(MpiAbi abi, const char* rank_variable, const char* size_variable) {
  Launcher launcher = from_variables("mpirun", rank_variable, size_variable);
  launcher.mpi = abi;
  launcher.is_mpirun = true;
  return launcher;
}

/// A batch script and an interactive shell have a task's variables too, but are one process. The shell's
/// step has a reserved number, too large for a count.
bool is_in_slurm_step() {
  // Under `srun --pty bash` only one task, the shell, is still running.
  if (is_set("SLURM_PTY_PORT") && isatty(STDIN_FILENO) != 0) return false;
  return is_set("SLURM_PROCID") && is_set("SLURM_STEP_NUM_TASKS") && parse_count(text_of("SLURM_STEP_ID"));
}

Launcher under_srun() {
  Launcher launcher = from_variables("srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS");
  launcher.is_on_one_host = text_of("SLURM_STEP_NUM_NODES") == "1";
  launcher.job_key = text_of("SLURM_JOB_ID") + "." + text_of("SLURM_STEP_ID");
  if (is_set("PMI_FD")) launcher.mpi = MpiAbi::mpich;
  if (is_set("PMIX_RANK")) launcher.mpi = MpiAbi::open_mpi;
  return launcher;
}

}  // namespace

Launcher detect_launcher() {
  if (is_set(kRankVariable) || is_set(kSizeVariable))
    return from_variables(kSizeVariable, kRankVariable, kSizeVariable);
  // Kubernetes operators set RANK and WORLD_SIZE for a whole pod, so those two prove nothing.
  if (is_set("LOCAL_RANK") && is_set("LOCAL_WORLD_SIZE") && is_set("RANK")) return under_torchrun();
  if (is_set("OMPI_COMM_WORLD_SIZE"))
    return under_mpirun(MpiAbi::open_mpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE");
  if (is_set("MPI_LOCALRANKID") && is_set("PMI_SIZE"))
    return under_mpirun(MpiAbi::mpich, "PMI_RANK", "PMI_SIZE");
  if (is_in_slurm_step()) return under_srun();
  if (is_set("PMI_SIZE")) return under_mpirun(MpiAbi::mpich, "PMI_RANK", "PMI_SIZE");
  return {};
}

}  // namespace commroof::bootstrap
