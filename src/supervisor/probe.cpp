#include "supervisor/probe.hpp"

#include <algorithm>
#include <utility>

#include "supervisor/supervisor.hpp"

namespace commroof::supervisor {
namespace {

struct ProbeOutput {
  std::vector<Inventory> inventories{};
  Result result{};
};

ProbeOutput run_probe(const std::vector<ChildCommand>& commands, Seconds timeout,
                      const Strings& hosts_by_rank = {}) {
  ProbeOutput output;
  const auto on_record = [&](const Record& record) {
    if (const auto* found = std::get_if<Inventory>(&record)) output.inventories.push_back(*found);
    apply_record(record, output.result);
  };
  const SupervisorOptions options{.timeout = timeout, .on_record = on_record, .hosts_by_rank = hosts_by_rank};
  if (const auto failure = supervise(commands, options)) throw Error(*failure);
  return output;
}

ProbeOutput run_cluster_probe(const Layout& layout, Strings arguments, Seconds timeout) {
  arguments.insert(arguments.begin(), {"probe", "--records", "-T", fmt::format("{}", timeout.count())});
  const TemporaryFolder rendezvous(layout.shared_folder);
  return run_probe(worker_commands(layout, arguments, rendezvous.path()), timeout,
                   layout.cluster->hosts_by_rank());
}

const Inventory& only_inventory(const ProbeOutput& output) {
  if (output.inventories.empty())
    throw MeasurementError("no worker replied. Check that the launcher passes on the workers' output.");
  if (output.inventories.size() > 1) {
    throw MeasurementError(
        fmt::format("the launcher started {} copies that did not join one job. commroof knows mpirun, srun "
                    "and torchrun; any other launcher must set {} and {}.",
                    output.inventories.size(), kRankVariable, kSizeVariable));
  }
  return output.inventories.front();
}

}  // namespace

Inventory probe(const Strings& arguments, Seconds timeout) {
  ChildCommand command{{executable_path(), "probe", "--records", "-T", fmt::format("{}", timeout.count())},
                       {{kRankVariable, "0"}, {kSizeVariable, "1"}}};
  command.words.insert(command.words.end(), arguments.begin(), arguments.end());
  return only_inventory(run_probe({command}, timeout));
}

std::vector<Host> probe_cluster(Layout& layout, std::optional<int> per_node, Seconds timeout) {
  Cluster& cluster = layout.cluster.value();
  cluster.per_node = per_node.value_or(1);
  if (!per_node && cluster.sets_count()) {
    const Inventory one_each = only_inventory(run_cluster_probe(layout, {}, timeout));
    const bool needs_two = one_each.gpus.empty() || one_each.processes == 1;
    cluster.per_node = std::max(static_cast<int>(one_each.gpus.size()), needs_two ? 2 : 1);
  }
  ProbeOutput output = run_cluster_probe(
      layout, {"--hosts", "--ranks", fmt::format("{}", cluster.sets_count() ? cluster.per_node : 1024)},
      timeout);
  const Inventory& inventory = only_inventory(output);
  if (inventory.processes == 1)
    throw InputError("the launcher started one process, and a collective needs at least two.");
  if (!cluster.hosts.empty() && std::cmp_less(inventory.nodes, cluster.hosts.size())) {
    throw InputError(fmt::format(
        "the launcher was given {}, but started ranks on {}. Put {{hosts}} or {{slots}} in --launcher.",
        counted(cluster.hosts.size(), "host"), inventory.nodes));
  }
  layout.ranks = inventory.processes;
  layout.nodes = inventory.nodes;
  layout.library = inventory.library;
  layout.can_capture_graphs = inventory.can_capture_graphs;
  layout.under_mps = inventory.under_mps;
  const Medium if_shared = inventory.under_mps ? Medium::shared_gpu : Medium::time_sliced_gpu;
  layout.medium = inventory.gpus_are_shared ? if_shared : Medium::gpus;
  if (inventory.gpus.empty()) layout.medium = Medium::host_memory;
  return std::move(output.result.hosts);
}

void add_final_snapshots(const Layout& layout, Seconds timeout, std::vector<Host>& hosts) {
  Layout plain = layout;
  plain.medium = Medium::gpus;
  for (Host& probed : run_cluster_probe(plain, {"--hosts-only"}, timeout).result.hosts) {
    const auto host = std::ranges::find(hosts, probed.name, &Host::name);
    if (host != hosts.end()) host->after = std::move(probed.before);
  }
}

}  // namespace commroof::supervisor
