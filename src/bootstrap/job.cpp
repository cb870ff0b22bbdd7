#include "bootstrap/job.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "bootstrap/folder_group.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/files.hpp"

namespace commroof::bootstrap {
namespace {

class SoloGroup final : public Group {
 public:
  SoloGroup() : Group(0, 1) {}
  std::vector<std::string> all_gather(std::string_view mine) override { return {std::string(mine)}; }
};

std::unique_ptr<Group> meet_through_mpi(const Launcher& launcher) {
  load_mpi_module(launcher.mpi.value_or(usual_mpi_abi()));
  const auto refuse = [&](std::string_view remedy) {
    throw MeasurementError(fmt::format("{} started {} copies, but they did not join one MPI job. {}",
                                       launcher.name, launcher.size, remedy));
  };
  if (launcher.size > 1 && !launcher.mpi)
    refuse("It offers no MPI: use mpirun, or srun with --mpi=pmix or --mpi=pmi2 (SLURM_MPI_TYPE).");
  std::unique_ptr<Group> world = join_mpi_world();
  if (world->size() < launcher.size)
    refuse(fmt::format("It does not belong to {}: launch with that MPI's own mpirun.",
                       mpi_library().path.value_or("")));
  return world;
}

/// The job's folder within `parent`, which no other user can have prepared or enter.
std::unique_ptr<Group> meet_in_folder(const std::string& parent, const Launcher& launcher, Seconds patience) {
  make_writable_folder(parent);
  const std::string folder =
      fmt::format("{}/.commroof-{}-{:x}", parent, geteuid(), std::hash<std::string>{}(launcher.job_key));
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  if (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode))
    throw InputError(fmt::format("cannot create the folder {}. Name another with --rendezvous.", folder));
  // Shared storage often maps owners, so only a folder that anyone may write to needs the test.
  struct stat around{};
  if (stat(parent.c_str(), &around) == 0 && (around.st_mode & S_IWOTH) != 0 && status.st_uid != geteuid())
    throw InputError(
        fmt::format("the folder {} is another user's. Name a private one with --rendezvous.", folder));
  return std::make_unique<FolderGroup>(folder, launcher.rank, launcher.size, patience);
}

std::unique_ptr<Group> meet(const Launcher& launcher, const JoinOptions& options) {
  if (options.needs_mpi || (launcher.is_mpis_own && launcher.size > 1)) return meet_through_mpi(launcher);
  if (launcher.size == 1) return std::make_unique<SoloGroup>();
  if (options.rendezvous) return meet_in_folder(*options.rendezvous, launcher, options.patience);
  if (launcher.is_on_one_host) return meet_in_folder(temporary_root(), launcher, options.patience);
  if (launcher.mpi) return meet_through_mpi(launcher);
  throw InputError(fmt::format(
      "{} started {} processes, which may be on several hosts and have no MPI to meet through. Name a "
      "folder that all of them see, with --rendezvous or COMMROOF_RENDEZVOUS{}.",
      launcher.name, launcher.size, launcher.name == "srun" ? ", or give srun --mpi=pmix" : ""));
}

}  // namespace

Job join_ranks(const Launcher& launcher, const JoinOptions& options) {
  Job job{.processes = meet(launcher, options)};
  const std::string node = node_identity();
  job.hosts = job.processes->all_gather(host_name());
  job.nodes = job.processes->all_gather(node);
  job.local_rank =
      static_cast<int>(std::count(job.nodes.begin(), job.nodes.begin() + job.processes->rank(), node));
  job.local_size = static_cast<int>(std::ranges::count(job.nodes, node));
  return job;
}

std::string node_identity() {
  // Containers on different machines may share a name.
  return fmt::format("{} {} {}", host_name(), read_file("/proc/sys/kernel/random/boot_id").value_or(""),
                     environment_value("NCCL_HOSTID").value_or(""));
}

}  // namespace commroof::bootstrap
