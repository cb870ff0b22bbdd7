#include "supervisor/cluster.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "util/error.hpp"

namespace commroof::supervisor {
namespace {

constexpr std::size_t kMaxHosts = 16'384;

/// Splits words and removes quotes as a shell does, but expands nothing.
Strings split_quoted(std::string_view text) {
  Strings words;
  bool is_open = false;
  char quote = 0;
  for (const char c : text) {
    if (quote == 0 && (c == ' ' || c == '\t' || c == '\n')) {
      is_open = false;
      continue;
    }
    if (!std::exchange(is_open, true)) words.emplace_back();
    if (quote == 0 && (c == '\'' || c == '"')) {
      quote = c;
    } else if (c == quote) {
      quote = 0;
    } else {
      words.back() += c;
    }
  }
  if (quote != 0 || words.empty())
    throw InputError("--launcher: the command is empty, or a quote is not closed.");
  return words;
}

std::map<std::string, std::string> placeholders_of(const Cluster& cluster) {
  const Strings hosts = cluster.hosts.empty() ? Strings{"localhost"} : cluster.hosts;
  Strings slots;
  for (const std::string& host : hosts) slots.push_back(fmt::format("{}:{}", host, cluster.per_node));
  return {{"ranks", fmt::format("{}", hosts.size() * static_cast<std::size_t>(cluster.per_node))},
          {"per_node", fmt::format("{}", cluster.per_node)},
          {"nodes", fmt::format("{}", hosts.size())},
          {"hosts", join(hosts, ",")},
          {"slots", join(slots, ",")},
          {"first_host", hosts.front()}};
}

/// Replaces the placeholders, but leaves braces that are meant for another program, as in ${HOME} or {}.
std::string fill_in(std::string word, const std::map<std::string, std::string>& values) {
  for (std::size_t at = word.find('{'); at != std::string::npos; at = word.find('{', at + 1)) {
    const std::size_t end = word.find_first_not_of("abcdefghijklmnopqrstuvwxyz_-", at + 1);
    if (end == std::string::npos || word[end] != '}' || end == at + 1 || (at > 0 && word[at - 1] == '$'))
      continue;
    const auto value = values.find(word.substr(at + 1, end - at - 1));
    if (value == values.end()) {
      Strings known;
      for (const auto& [name, ignored] : values) known.push_back("{" + name + "}");
      throw InputError(
          fmt::format("--launcher: {} is not one of {}.", word.substr(at, end - at + 1), join(known, ", ")));
    }
    word.replace(at, end - at + 1, value->second);
  }
  return word;
}

bool mentions(const Cluster& cluster, const Strings& placeholders) {
  return std::ranges::find_first_of(cluster.launcher, placeholders, contains) != cluster.launcher.end();
}

std::string default_mpirun(const std::string& program) {
  const std::string name = shell_command({program});
  if (is_mpichs_launcher(program)) return name + " -np {ranks} -hosts {slots}";
  return fmt::format("{} -np {{ranks}} --host {{slots}} --bind-to none --oversubscribe{}", name,
                     geteuid() == 0 ? " --allow-run-as-root" : "");
}

std::string template_for(const std::string& launcher, const Strings& hosts) {
  const std::string_view program = split(launcher, '/').back();
  if (contains(launcher, " ")) return launcher;
  if (program.starts_with("mpirun") || program.starts_with("mpiexec")) return default_mpirun(launcher);
  if (program == "srun") {
    return launcher + " --ntasks-per-node={per_node} --kill-on-bad-exit=1 --cpu-bind=none" +
           (allocates_gpus_by_task() ? " --gpu-bind=none" : "") +
           // A shell that srun started holds the allocation's resources.
           (environment_value("SLURM_PTY_PORT") ? " --overlap" : "") +
           (hosts.empty() ? "" : " --nodes={nodes} --ntasks={ranks} --nodelist={hosts}");
  }
  if (program != "torchrun") return launcher;
  if (hosts.size() > 1) {
    throw InputError(
        "--launcher: torchrun starts processes on one host only. For several hosts, pass a template that "
        "starts it on each, as in 'srun -N {nodes} -n {nodes} --ntasks-per-node 1 torchrun --nnodes {nodes} "
        "--nproc-per-node {per_node} --rdzv-backend c10d --rdzv-endpoint {first_host} --no-python'.");
  }
  return launcher + " --standalone --local-addr 127.0.0.1 --nproc-per-node {per_node} --no-python";
}

[[noreturn]] void throw_bad_host_list(std::string_view text) {
  throw InputError(
      fmt::format("'{}' is not a list of up to {} hosts such as a,b,node[01-08].", text, kMaxHosts));
}

/// Expands "01-03,7" to 01, 02, 03 and 7.
Strings expand_numbers(std::string_view ranges) {
  Strings numbers;
  for (const std::string_view range : split(ranges, ',')) {
    const auto ends = split(range, '-');
    const auto first = parse_count(ends.front());
    const auto last = parse_count(ends.back());
    if (ends.size() > 2 || !first || !last || *last < *first ||
        numbers.size() + static_cast<std::size_t>(*last - *first) > kMaxHosts)
      throw_bad_host_list(ranges);
    for (std::int64_t number = *first; number <= *last; ++number)
      numbers.push_back(fmt::format("{:0{}}", number, ends.front().size()));
  }
  return numbers;
}

/// Removes one pattern, such as node[01-03], from the front of the list, and returns its names.
Strings parse_host_pattern(std::string_view& list) {
  Strings names{""};
  while (!list.empty() && list.front() != ',') {
    const std::size_t end =
        list.front() == '[' ? list.find(']') : std::min(list.find_first_of(",["), list.size()) - 1;
    if (end == std::string_view::npos) throw_bad_host_list(list);
    const Strings endings = list.front() == '[' ? expand_numbers(list.substr(1, end - 1))
                                                : Strings{std::string(list.substr(0, end + 1))};
    if (names.size() * endings.size() > kMaxHosts) throw_bad_host_list(list);
    for (const std::string& start : std::exchange(names, {})) {
      for (const std::string& ending : endings) names.push_back(start + ending);
    }
    list.remove_prefix(end + 1);
  }
  return names;
}

bool is_host_name(std::string_view name) {
  const auto is_allowed = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("._-", {&c, 1});
  };
  return !name.empty() && name.front() != '-' && std::ranges::all_of(name, is_allowed);
}

}  // namespace

bool Cluster::sets_count() const { return mentions(*this, {"{per_node}", "{ranks}", "{slots}"}); }

bool Cluster::sets_hosts() const { return !hosts.empty() && mentions(*this, Strings{"{hosts}", "{slots}"}); }

std::optional<int> Cluster::processes() const {
  if (!mentions(*this, {"{ranks}"}) && (hosts.empty() || !sets_count())) return std::nullopt;
  return std::max(static_cast<int>(hosts.size()), 1) * per_node;
}

Strings Cluster::hosts_by_rank() const {
  Strings by_rank;
  // torchrun numbers the hosts at its own rendezvous, whatever their order in the list.
  if (!processes() || mentions(*this, {"torchrun", "torch.distributed.run"})) return by_rank;
  // srun follows Slurm's own order of the nodes, which is that of their names.
  if (mentions(*this, {"srun"}) && !std::ranges::is_sorted(hosts)) return by_rank;
  for (const std::string& host : hosts)
    by_rank.insert(by_rank.end(), static_cast<std::size_t>(per_node), host);
  return by_rank;
}

ChildCommand Cluster::command(const Strings& worker) const {
  ChildCommand command{.environment = environment};
  const auto values = placeholders_of(*this);
  for (const std::string& word : launcher) command.words.push_back(fill_in(word, values));
  std::string& program = command.words.front();
  if (!contains(program, "/")) {
    const auto path = find_on_path(program);
    if (!path) throw MeasurementError(fmt::format("{} is not on the PATH.", program));
    program = *path;
  }
  command.words.insert(command.words.end(), worker.begin(), worker.end());
  return command;
}

bool allocates_gpus_by_task() {
  return environment_value("SLURM_GPUS_PER_TASK") ||
         contains(environment_value("SLURM_TRES_PER_TASK").value_or(""), "gpu");
}

Cluster make_cluster(const std::string& launcher, Strings hosts) {
  const auto allocation = environment_value("SLURM_JOB_NODELIST");
  if (hosts.empty() && allocation && launcher != "torchrun") {
    const Strings allocated = expand_hosts(*allocation);
    Cluster cluster{split_quoted(template_for(launcher, allocated)), allocated};
    // A template that names no hosts may well use only some of the allocation's.
    if (mentions(cluster, {"{hosts}", "{slots}", "{nodes}", "{ranks}"})) return cluster;
  }
  Cluster cluster{split_quoted(template_for(launcher, hosts)), std::move(hosts)};
  (void)cluster.command({});  // This throws if the template is bad or its program is missing.
  return cluster;
}

Strings expand_hosts(std::string_view list) {
  Strings hosts;
  std::set<std::string> seen;
  for (std::string_view rest = trim(list); !rest.empty() || hosts.empty();
       rest.remove_prefix(std::min<std::size_t>(rest.size(), 1))) {
    for (const std::string& name : parse_host_pattern(rest)) {
      if (!is_host_name(name) || hosts.size() == kMaxHosts) throw_bad_host_list(list);
      if (!seen.insert(name).second) throw InputError(fmt::format("the host {} is named twice.", name));
      hosts.push_back(name);
    }
  }
  return hosts;
}

}  // namespace commroof::supervisor
