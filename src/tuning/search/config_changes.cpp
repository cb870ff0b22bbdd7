#include "tuning/search/config_changes.hpp"

#include <algorithm>

namespace commroof::tuning {
namespace {

constexpr const char* kMixing = "NCCL_GRAPH_MIXING_SUPPORT";

ConfigChange change_of(const std::vector<Variable>& variables) {
  Strings assignments;
  for (const Variable& variable : variables) assignments.push_back(variable.assignment());
  return {.group = variables.front().name,
          .name = join(assignments, " "),
          .environment = variables,
          .condition = caution_for(variables.front())};
}

/// The counts are relative to the channels that NCCL `used`, which for small messages are not all it has.
void add_cta_changes(std::vector<ConfigChange>& changes, int used, int max_count) {
  constexpr int kMinWorthChanging = 2;
  if (used < kMinWorthChanging) return;
  for (const int count : {4 * used, 2 * used, used / 2}) {
    if (count > max_count) continue;
    const std::string value = fmt::format("{}", count);
    changes.push_back(count > used ? change_of({{"NCCL_MIN_CTAS", value}, {"NCCL_MAX_CTAS", value}})
                                   : change_of({{"NCCL_MAX_CTAS", value}}));
    changes.back().group = "CTAs";
  }
}

}  // namespace

ProcessConfig ConfigChange::applied_to(const ProcessConfig& base) const {
  ProcessConfig config = base.with(environment);
  config.launch = launch.value_or(config.launch);
  config.registration = registration.value_or(config.registration);
  return config;
}

int max_channels(const TuneTarget& target) {
  // The worker, which knows the GPU, refuses what does not fit a smaller one.
  constexpr int kUsualMultiprocessors = 128;
  return target.medium == Medium::gpus ? kMaxChannels
                                       : std::min(kUsualMultiprocessors / target.ranks, kMaxChannels);
}

std::vector<ConfigChange> environment_changes(const TuneTarget& target, const std::vector<Point>& defaults) {
  const bool under_graphs = target.config.launch == Launch::graph;
  const bool over_pcie = target.medium == Medium::gpus && !target.has_nvlink && target.ranks > target.nodes;
  int channels = 0;
  for (const Point& point : defaults) channels = std::max(channels, point.choice.channels.value_or(0));
  std::vector<ConfigChange> changes;
  const auto add = [&](const char* name, std::initializer_list<const char*> values) {
    for (const char* value : values) {
      if (environment_value(name) != value) changes.push_back(change_of({{name, value}}));
    }
  };
  if (under_graphs) add(kMixing, {"0"});
  if (over_pcie) add("NCCL_P2P_LEVEL", {"SYS", "LOC"});
  add_cta_changes(changes, channels, max_channels(target));
  // The other protocols have buffers of their own.
  if (std::ranges::any_of(defaults,
                          [](const Point& point) { return protocol_of(point.choice) == Protocol::simple; }))
    add("NCCL_BUFFSIZE", {"16777216", "1048576"});
  add("NCCL_NTHREADS", {"256", over_pcie ? "512" : "128"});
  if (under_graphs) add("NCCL_GRAPH_REGISTER", {"0"});
  return changes;
}

std::vector<ConfigChange> application_changes(const TuneTarget& target) {
  std::vector<ConfigChange> changes;
  if (target.config.registration != Registration::symmetric) {
    changes.push_back(
        {.group = "registration",
         .name = "Register the buffers as symmetric windows",
         .registration = Registration::symmetric,
         .condition = "They must come from ncclMemAlloc, and all ranks must use the same offsets."});
  }
  if (target.config.launch == Launch::graph) return changes;
  changes.push_back({.group = "launch", .name = "Capture the calls in CUDA graphs", .launch = Launch::graph});
  const Variable no_mixing{kMixing, "0"};
  changes.push_back({.group = "launch",
                     .name = fmt::format("Capture the calls in CUDA graphs, with {}=0", kMixing),
                     .environment = {no_mixing},
                     .launch = Launch::graph,
                     .condition = caution_for(no_mixing)});
  // This is tried only for eager launches, since NCCL registers the buffers of a graph by itself.
  if (target.config.registration == Registration::none) {
    changes.push_back({.group = "registration",
                       .name = "Register the buffers with ncclCommRegister",
                       .registration = Registration::local,
                       .condition = "Every rank must register its buffers."});
  }
  return changes;
}

}  // namespace commroof::tuning
