#pragma once

#include <optional>

#include "supervisor/child_process.hpp"

namespace commroof::supervisor {

/// Describes how a launcher starts one worker for each rank, on any number of hosts.
struct Cluster {
  Strings launcher{};  ///< These words may hold placeholders, and the worker's command follows them.
  Strings hosts{};     ///< The list is empty if the launcher finds the hosts itself.
  int per_node = 1;
  std::vector<Variable> environment{};

  /// Tells whether the template passes `per_node` on to the launcher.
  [[nodiscard]] bool sets_count() const;
  /// Tells whether the template passes `hosts` on to the launcher.
  [[nodiscard]] bool sets_hosts() const;
  // These two return nothing unless the template determines the number of processes.
  [[nodiscard]] std::optional<int> processes() const;
  [[nodiscard]] Strings hosts_by_rank() const;
  [[nodiscard]] ChildCommand command(const Strings& worker) const;
};

/// Tells whether Slurm would show each task only its own GPUs.
bool allocates_gpus_by_task();

/// `launcher` is a template, or the bare name mpirun, srun or torchrun for a default one. Without `hosts`, it
/// uses those of the Slurm allocation. Throws InputError.
Cluster make_cluster(const std::string& launcher, Strings hosts);

/// Expands a Slurm host list such as "a,b,node[01-03,7]". Throws InputError.
Strings expand_hosts(std::string_view list);

}  // namespace commroof::supervisor
