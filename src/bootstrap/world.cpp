#include "bootstrap/world.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "bootstrap/file_store_group.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/files.hpp"

namespace commroof::bootstrap {
namespace {

class SoloGroup final : public RankGroup {
 public:
  SoloGroup() : RankGroup(0, 1) {}
  Strings all_gather(std::string_view mine) override { return {std::string(mine)}; }
};

std::unique_ptr<RankGroup> join_through_mpi(const Launcher& launcher) {
  load_mpi_module(launcher.mpi);
  const auto refuse = [&](std::string_view remedy) {
    throw MeasurementError(fmt::format("{} started {} copies, but they did not join one MPI job. {}",
                                       launcher.name, launcher.size, remedy));
  };
  if (launcher.size > 1 && !launcher.mpi)
    refuse("It provides no MPI. Use mpirun, or srun with --mpi=pmix or --mpi=pmi2 (SLURM_MPI_TYPE).");
  std::unique_ptr<RankGroup> world = join_mpi_world();
  if (world->size() < launcher.size)
    refuse(
        fmt::format("It does not belong to {}. Use that MPI's own mpirun.", mpi_library().path.value_or("")));
  return world;
}

/// Joins through a subfolder of `parent` that no other user can have prepared or can enter.
std::unique_ptr<RankGroup> join_through_folder(const std::string& parent, const Launcher& launcher,
                                               Seconds timeout) {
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
        fmt::format("the folder {} belongs to another user. Name a private one with --rendezvous.", folder));
  return std::make_unique<FileStoreGroup>(folder, launcher.rank, launcher.size, timeout);
}

std::unique_ptr<RankGroup> join_processes(const Launcher& launcher, const JoinOptions& options) {
  if (options.needs_mpi || (launcher.is_mpirun && launcher.size > 1)) return join_through_mpi(launcher);
  if (launcher.size == 1) return std::make_unique<SoloGroup>();
  if (options.rendezvous) return join_through_folder(*options.rendezvous, launcher, options.timeout);
  if (launcher.is_on_one_host) return join_through_folder(temporary_root(), launcher, options.timeout);
  if (launcher.mpi) return join_through_mpi(launcher);
  throw InputError(
      fmt::format("{} started {} processes, which may be on several hosts and have no MPI to find each other "
                  "with. Name a folder that all of them can see, with --rendezvous or COMMROOF_RENDEZVOUS{}.",
                  launcher.name, launcher.size, launcher.name == "srun" ? ", or give srun --mpi=pmix" : ""));
}

}  // namespace

World join_world(const Launcher& launcher, const JoinOptions& options) {
  World world{.processes = join_processes(launcher, options)};
  const std::string node = node_identity();
  world.hosts = world.processes->all_gather(host_name());
  world.nodes = world.processes->all_gather(node);
  world.local_rank =
      static_cast<int>(std::count(world.nodes.begin(), world.nodes.begin() + world.processes->rank(), node));
  world.local_size = static_cast<int>(std::ranges::count(world.nodes, node));
  return world;
}

std::string node_identity() {
  // Containers on different machines may share a name.
  return fmt::format("{} {} {}", host_name(), read_file("/proc/sys/kernel/random/boot_id").value_or(""),
                     environment_value("NCCL_HOSTID").value_or(""));
}

}  // namespace commroof::bootstrap
