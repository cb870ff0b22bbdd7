// libnccl-tuner-commroof.so applies a rule file inside any application.

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <stdexcept>

#include "plugins/tuner/abi.hpp"
#include "plugins/tuner/rules.hpp"

namespace commroof::tuner_plugin {
namespace {

constexpr const char* kName = "commroof";
constexpr int kAllReduce = 4;

std::atomic<TunerOverride> worker_override{TunerOverride{TunerOverride::Kind::rules_decide}};

struct TunerContext {
  std::size_t ranks;
  std::size_t nodes;
  const std::vector<PluginRule>* rules;
};

std::vector<PluginRule> load_rules() noexcept {
  try {
    const char* const path = std::getenv(kRulesVariable);
    if (path != nullptr && *path != '\0') return read_rules(path);
    if (worker_override.load().kind != TunerOverride::Kind::rules_decide) return {};
    throw std::runtime_error(std::string(kRulesVariable) + " names no rule file");
  } catch (const std::exception& error) {
    // The warning bypasses NCCL's log, which is silent by default.
    (void)std::fprintf(stderr, "warning: the commroof tuner leaves every choice to NCCL: %s.\n",
                       error.what());
    return {};
  }
}

/// The rules are read once, so that all communicators agree. They leak, as NCCL's threads outlive statics.
const std::vector<PluginRule>* rules_of_process() {
  static const auto* const rules = new (std::nothrow) std::vector<PluginRule>(load_rules());
  return rules;
}

/// It looks only at what is the same on all ranks, since they hang if they choose differently.
TunerOverride override_for(const void* context, int function, std::size_t bytes, int num_pipe_ops) {
  if (const TunerOverride forced = worker_override.load(); forced.kind != TunerOverride::Kind::rules_decide)
    return forced;
  const auto* const own = static_cast<const TunerContext*>(context);
  // The rules were measured on single operations, and for a large group NCCL passes summed sizes.
  if (own == nullptr || own->rules == nullptr || num_pipe_ops > 1) return {};
  const auto rule = std::ranges::find_if(*own->rules, [&](const PluginRule& one) {
    return one.function == function && one.ranks == own->ranks && one.nodes == own->nodes &&
           one.from_bytes <= bytes && bytes <= one.to_bytes;
  });
  return rule == own->rules->end() ? TunerOverride{} : rule->tuner_override;
}

void set_channels(const TunerOverride& forced, int* channels) {
  // NCCL caps the count at what the communicator has, except for these.
  const bool may_use_collnet = forced.algorithm == TunerAlgorithm::collnet_direct ||
                               forced.algorithm == TunerAlgorithm::collnet_chain ||
                               forced.algorithm == TunerAlgorithm::nvls;
  if (forced.channels > 0 && !may_use_collnet) *channels = forced.channels;
}

int init_v2(std::size_t ranks, std::size_t nodes, DebugLogger log, void** context) {
  constexpr int kInfo = 3;
  constexpr unsigned long kInitAndTuning = 0x41;
  const std::vector<PluginRule>* const rules = rules_of_process();
  *context = new (std::nothrow) TunerContext{ranks, nodes, rules};
  if (log == nullptr || rules == nullptr) return 0;
  const auto fitting = std::ranges::count_if(
      *rules, [&](const PluginRule& rule) { return rule.ranks == ranks && rule.nodes == nodes; });
  log(kInfo, kInitAndTuning, kName, 0, "TUNER/commroof: %td of %zu rules are for %zu ranks on %zu nodes",
      fitting, rules->size(), ranks, nodes);
  return 0;
}

int init_v5(void** context, std::uint64_t /*id*/, std::size_t ranks, std::size_t nodes, DebugLogger log,
            void* /*domains*/, void* /*constants*/) {
  return init_v2(ranks, nodes, log, context);
}

/// Version 2 does not say what NCCL allows, so only choices that always work are forced, and never LL128.
int get_coll_info_v2(void* context, int function, std::size_t bytes, int /*has_collnet*/, int /*has_nvls*/,
                     int num_pipe_ops, int* algorithm, int* protocol, int* channels) {
  const TunerOverride forced = override_for(context, function, bytes, num_pipe_ops);
  const bool exists = forced.algorithm == TunerAlgorithm::ring ||
                      (forced.algorithm == TunerAlgorithm::tree && function == kAllReduce);
  if (forced.kind != TunerOverride::Kind::forced || !exists || forced.protocol == Protocol::ll128) return 0;
  *algorithm = static_cast<int>(forced.algorithm);
  *protocol = static_cast<int>(forced.protocol);
  set_channels(forced, channels);
  return 0;
}

int get_coll_info_v3(void* context, int function, std::size_t bytes, int num_pipe_ops, float* costs,
                     int algorithms, int protocols, int* channels) {
  const TunerOverride forced = override_for(context, function, bytes, num_pipe_ops);
  const auto algorithm = static_cast<int>(forced.algorithm);
  const auto protocol = static_cast<int>(forced.protocol);
  if (forced.kind != TunerOverride::Kind::forced || algorithm >= algorithms || protocol >= protocols)
    return 0;
  // A negative cost is what NCCL does not allow here, such as LL128 over PCIe.
  float& cost = costs[(algorithm * protocols) + protocol];
  if (cost < 0) return 0;
  cost = 0;
  set_channels(forced, channels);
  return 0;
}

int get_coll_info_v4(void* context, int function, std::size_t bytes, int num_pipe_ops, float* costs,
                     int algorithms, int protocols, int /*is_registered*/, int* channels) {
  return get_coll_info_v3(context, function, bytes, num_pipe_ops, costs, algorithms, protocols, channels);
}

int destroy(void* context) {
  delete static_cast<TunerContext*>(context);
  return 0;
}

}  // namespace

extern "C" {

TunerInterface<InitV2, GetCollInfoV2> ncclTunerPlugin_v2{kName, init_v2, get_coll_info_v2, destroy};
TunerInterface<InitV2, GetCollInfoV3> ncclTunerPlugin_v3{kName, init_v2, get_coll_info_v3, destroy};
TunerInterface<InitV2, GetCollInfoV4> ncclTunerPlugin_v4{kName, init_v2, get_coll_info_v4, destroy};
TunerInterface<InitV5, GetCollInfoV4> ncclTunerPlugin_v5{kName, init_v5, get_coll_info_v4, destroy};
TunerInterface<InitV5, GetCollInfoV4> ncclTunerPlugin_v6{kName, init_v5, get_coll_info_v4, destroy};

void commroof_tuner_override(TunerOverride forced) { worker_override = forced; }
}

}  // namespace commroof::tuner_plugin
