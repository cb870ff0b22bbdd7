#pragma once

#include <optional>

#include "supervisor/child_process.hpp"

namespace commroof::supervisor {

/// How to start one worker for each rank on any number of hosts.
struct Cluster {
  Strings launcher{};  ///< Words with placeholders; the worker's command follows them.
  Strings hosts{};     ///< Empty if the launcher knows them itself.
  int per_node = 1;
  std::vector<Variable> environment{};  ///< For the launcher.

  /// Whether the launcher starts as many workers on a host as `per_node` says.
  [[nodiscard]] bool sets_count() const;
  /// Whether it starts them on the hosts that `hosts` names.
  [[nodiscard]] bool sets_hosts() const;
  /// The workers that it will start, if the template tells.
  [[nodiscard]] std::optional<int> processes() const;
  /// Where each rank should run, if the template tells.
  [[nodiscard]] Strings hosts_by_rank() const;
  [[nodiscard]] ChildCommand command(const Strings& worker) const;
};

/// Whether Slurm would show each task only its own GPUs.
bool allocates_gpus_by_task();

/// `launcher` is a template, or the bare name mpirun, srun or torchrun for a usual one. Without hosts, those
/// of the Slurm allocation are taken. Throws InputError.
Cluster make_cluster(const std::string& launcher, Strings hosts);

/// "a,b,node[01-03,7]" as names. Throws InputError.
Strings expand_hosts(std::string_view list);

}  // namespace commroof::supervisor
