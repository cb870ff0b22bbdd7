#include "tuning/search/knobs.hpp"

#include <algorithm>

namespace commroof::tuning {
namespace {

constexpr const char* kMixing = "NCCL_GRAPH_MIXING_SUPPORT";

Knob knob_of(const std::vector<Variable>& variables) {
  Knob knob{.family = variables.front().name,
            .environment = variables,
            .condition = caution_for(variables.front())};
  Strings assignments;
  for (const Variable& variable : variables) assignments.push_back(variable.name + "=" + variable.value);
  knob.name = join(assignments, " ");
  return knob;
}

/// NCCL takes fewer channels than it has for small messages, and then more would change nothing.
void add_cta_knobs(std::vector<Knob>& knobs, int used, int most) {
  constexpr int kMinWorthChanging = 2;
  if (used < kMinWorthChanging) return;
  for (const int count : {4 * used, 2 * used, used / 2}) {
    if (count > most) continue;
    const std::string value = fmt::format("{}", count);
    knobs.push_back(count > used ? knob_of({{"NCCL_MIN_CTAS", value}, {"NCCL_MAX_CTAS", value}})
                                 : knob_of({{"NCCL_MAX_CTAS", value}}));
    knobs.back().family = "CTAs";
  }
}

}  // namespace

Setup Knob::applied_to(Setup setup) const {
  setup.environment.insert(setup.environment.end(), environment.begin(), environment.end());
  setup.launch = launch.value_or(setup.launch);
  setup.registration = registration.value_or(setup.registration);
  return setup;
}

int most_channels(const Goal& goal) {
  // The worker, which knows the GPU, refuses what does not fit a smaller one.
  constexpr int kUsualMultiprocessors = 128;
  return goal.medium == Medium::gpus ? kMaxChannels
                                     : std::min(kUsualMultiprocessors / goal.ranks, kMaxChannels);
}

std::vector<Knob> environment_knobs(const Goal& goal, const std::vector<Point>& defaults) {
  const bool under_graphs = goal.setup.launch == Launch::graph;
  const bool over_pcie = goal.medium == Medium::gpus && !goal.has_nvlink && goal.ranks > goal.nodes;
  int channels = 0;
  for (const Point& point : defaults) channels = std::max(channels, point.choice.channels.value_or(0));
  std::vector<Knob> knobs;
  const auto add = [&](const char* name, std::initializer_list<const char*> values) {
    for (const char* value : values) {
      if (environment_value(name) != value) knobs.push_back(knob_of({{name, value}}));
    }
  };
  if (under_graphs) add(kMixing, {"0"});
  if (over_pcie) add("NCCL_P2P_LEVEL", {"SYS", "LOC"});
  add_cta_knobs(knobs, channels, most_channels(goal));
  // The other protocols have buffers of their own.
  if (std::ranges::any_of(defaults,
                          [](const Point& point) { return protocol_of(point.choice) == Protocol::simple; }))
    add("NCCL_BUFFSIZE", {"16777216", "1048576"});
  add("NCCL_NTHREADS", {"256", over_pcie ? "512" : "128"});
  if (under_graphs) add("NCCL_GRAPH_REGISTER", {"0"});
  return knobs;
}

std::vector<Knob> application_knobs(const Goal& goal) {
  std::vector<Knob> knobs;
  if (goal.setup.registration != Registration::symmetric) {
    knobs.push_back(
        {.family = "registration",
         .name = "Register the buffers as symmetric windows",
         .registration = Registration::symmetric,
         .condition =
             "They must come from ncclMemAlloc, and all ranks must pass the same offsets within them."});
  }
  if (goal.setup.launch == Launch::graph) return knobs;
  knobs.push_back({.family = "launch", .name = "Capture the calls in CUDA graphs", .launch = Launch::graph});
  const Variable no_mixing{kMixing, "0"};
  knobs.push_back({.family = "launch",
                   .name = fmt::format("Capture the calls in CUDA graphs, with {}=0", kMixing),
                   .environment = {no_mixing},
                   .launch = Launch::graph,
                   .condition = caution_for(no_mixing)});
  // A graph does this by itself.
  if (goal.setup.registration == Registration::none) {
    knobs.push_back({.family = "registration",
                     .name = "Register the buffers with ncclCommRegister",
                     .registration = Registration::local,
                     .condition = "All ranks must register theirs."});
  }
  return knobs;
}

}  // namespace commroof::tuning
