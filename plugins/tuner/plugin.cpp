// libnccl-tuner-commroof.so: applies a rule file inside any application.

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

std::atomic<TunerOverride> override_pin{TunerOverride{TunerOverride::Kind::rules_decide}};

struct Communicator {
  std::size_t ranks;
  std::size_t nodes;
  const std::vector<Rule>* rules;
};

std::vector<Rule> load_rules() noexcept {
  try {
    const char* const path = std::getenv(kRulesVariable);
    if (path != nullptr && *path != '\0') return read_rules(path);
    if (override_pin.load().kind != TunerOverride::Kind::rules_decide) return {};
    throw std::runtime_error(std::string(kRulesVariable) + " names no rule file");
  } catch (const std::exception& error) {
    // Not through NCCL's log, which is silent by default.
    (void)std::fprintf(stderr, "warning: the commroof tuner leaves every choice to NCCL: %s.\n",
                       error.what());
    return {};
  }
}

/// Read once, so that all communicators agree. Never freed, as NCCL's threads can outlive static objects.
const std::vector<Rule>* rules_of_process() {
  static const auto* const rules = new (std::nothrow) std::vector<Rule>(load_rules());
  return rules;
}

/// It looks only at what is the same on all ranks, since they hang if they choose differently.
TunerOverride pin_for(const void* context, int function, std::size_t bytes, int pipelined) {
  if (const TunerOverride pin = override_pin.load(); pin.kind != TunerOverride::Kind::rules_decide)
    return pin;
  const auto* const own = static_cast<const Communicator*>(context);
  // The rules were measured on single operations, and for a large group NCCL passes summed sizes.
  if (own == nullptr || own->rules == nullptr || pipelined > 1) return {};
  const auto rule = std::ranges::find_if(*own->rules, [&](const Rule& one) {
    return one.function == function && one.ranks == own->ranks && one.nodes == own->nodes &&
           one.from_bytes <= bytes && bytes <= one.to_bytes;
  });
  return rule == own->rules->end() ? TunerOverride{} : rule->pin;
}

void set_channels(const TunerOverride& pin, int* channels) {
  // NCCL caps the count at what the communicator has, except for these.
  const bool may_use_collnet = pin.algorithm == Algorithm::collnet_direct ||
                               pin.algorithm == Algorithm::collnet_chain || pin.algorithm == Algorithm::nvls;
  if (pin.channels > 0 && !may_use_collnet) *channels = pin.channels;
}

int init_v2(std::size_t ranks, std::size_t nodes, Logger log, void** context) {
  constexpr int kInfo = 3;
  constexpr unsigned long kInitAndTuning = 0x41;
  const std::vector<Rule>* const rules = rules_of_process();
  *context = new (std::nothrow) Communicator{ranks, nodes, rules};
  if (log == nullptr || rules == nullptr) return 0;
  const auto fitting = std::ranges::count_if(
      *rules, [&](const Rule& rule) { return rule.ranks == ranks && rule.nodes == nodes; });
  log(kInfo, kInitAndTuning, kName, 0, "TUNER/commroof: %td of %zu rules are for %zu ranks on %zu nodes",
      fitting, rules->size(), ranks, nodes);
  return 0;
}

int init_v5(void** context, std::uint64_t /*id*/, std::size_t ranks, std::size_t nodes, Logger log,
            void* /*domains*/, void* /*constants*/) {
  return init_v2(ranks, nodes, log, context);
}

/// Here NCCL does not say what it allows, and takes any answer. So only what always works is given, never
/// LL128.
int choose_v2(void* context, int function, std::size_t bytes, int /*has_collnet*/, int /*has_nvls*/,
              int pipelined, int* algorithm, int* protocol, int* channels) {
  const TunerOverride pin = pin_for(context, function, bytes, pipelined);
  const bool exists =
      pin.algorithm == Algorithm::ring || (pin.algorithm == Algorithm::tree && function == kAllReduce);
  if (pin.kind != TunerOverride::Kind::forced || !exists || pin.protocol == Protocol::ll128) return 0;
  *algorithm = static_cast<int>(pin.algorithm);
  *protocol = static_cast<int>(pin.protocol);
  set_channels(pin, channels);
  return 0;
}

int choose_v3(void* context, int function, std::size_t bytes, int pipelined, float* costs, int algorithms,
              int protocols, int* channels) {
  const TunerOverride pin = pin_for(context, function, bytes, pipelined);
  const auto algorithm = static_cast<int>(pin.algorithm);
  const auto protocol = static_cast<int>(pin.protocol);
  if (pin.kind != TunerOverride::Kind::forced || algorithm >= algorithms || protocol >= protocols) return 0;
  // A negative cost is what NCCL does not allow here, such as LL128 over PCIe.
  float& cost = costs[(algorithm * protocols) + protocol];
  if (cost < 0) return 0;
  cost = 0;
  set_channels(pin, channels);
  return 0;
}

int choose_v4(void* context, int function, std::size_t bytes, int pipelined, float* costs, int algorithms,
              int protocols, int /*is_registered*/, int* channels) {
  return choose_v3(context, function, bytes, pipelined, costs, algorithms, protocols, channels);
}

int finish(void* context) {
  delete static_cast<Communicator*>(context);
  return 0;
}

}  // namespace

extern "C" {

Tuner<InitV2, ChooseV2> ncclTunerPlugin_v2{kName, init_v2, choose_v2, finish};
Tuner<InitV2, ChooseV3> ncclTunerPlugin_v3{kName, init_v2, choose_v3, finish};
Tuner<InitV2, ChooseV4> ncclTunerPlugin_v4{kName, init_v2, choose_v4, finish};
Tuner<InitV5, ChooseV4> ncclTunerPlugin_v5{kName, init_v5, choose_v4, finish};
Tuner<InitV5, ChooseV4> ncclTunerPlugin_v6{kName, init_v5, choose_v4, finish};

void commroof_tuner_override(TunerOverride pin) { override_pin = pin; }
}

}  // namespace commroof::tuner_plugin
