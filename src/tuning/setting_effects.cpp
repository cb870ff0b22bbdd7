#include "tuning/setting_effects.hpp"

#include <algorithm>
#include <set>

#include "supervisor/ll128.hpp"
#include "tuning/search/config_changes.hpp"
#include "util/secrets.hpp"

namespace commroof::tuning {
namespace {

bool starts_with_any(const Variable& setting, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](std::string_view prefix) { return setting.name.starts_with(prefix); });
}

std::optional<std::string> why_not_on_one_gpu(const TuneTarget& target, const Variable& setting) {
  constexpr int kUsualShare = 8;
  const std::int64_t number = parse_integer(setting.value).value_or(0);
  if (starts_with_any(setting, {"CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_LAUNCH_BLOCKING"}))
    return "It can deadlock ranks that share a GPU, whose kernels must run side by side.";
  if (starts_with_any(setting,
                      {"NCCL_P2P_", "NCCL_SHM_", "NCCL_NVLS_", "NCCL_NVB_", "NCCL_TOPO_", "NCCL_MNNVL_"}))
    return "It affects the paths between GPUs, but these ranks share one GPU.";
  if (starts_with_any(setting, {"NCCL_MAX_NCHANNELS", "NCCL_MAX_NRINGS"}) && number >= kUsualShare)
    return fmt::format("Ranks that share a GPU are limited to {} channels, which hides this cap.",
                       kUsualShare);
  if (starts_with_any(setting, {"NCCL_MIN_NCHANNELS", "NCCL_MIN_NRINGS", "NCCL_MIN_CTAS", "NCCL_MAX_CTAS"}) &&
      number > max_channels(target))
    return "This many thread blocks would deadlock ranks that share a GPU.";
  return std::nullopt;
}

std::optional<std::string> why_not_judgeable(const TuneTarget& target, const Variable& setting) {
  if (target.nodes == 1 &&
      starts_with_any(setting, {"NCCL_IB_", "NCCL_NET", "NCCL_SOCKET_", "NCCL_NSOCKS_", "NCCL_CROSS_NIC",
                                "NCCL_COLLNET_", "NCCL_PXN_", "FI_", "UCX_"}))
    return "It affects the network, but these ranks are on one host.";
  return target.medium == Medium::gpus ? std::nullopt : why_not_on_one_gpu(target, setting);
}

std::string describe_with_channels(const Choice& choice) {
  return describe_choice(choice) + (choice.channels ? " on " + counted(*choice.channels, "channel") : "");
}

std::optional<std::string> changed_choices(const TrialResults& defaults, const TrialResults& with_setting) {
  std::vector<std::size_t> changed;
  for (std::size_t i = 0; i < defaults.points.size(); ++i) {
    if (defaults.points[i].choice != with_setting.points[i].choice) changed.push_back(i);
  }
  if (changed.empty()) return std::nullopt;
  const std::size_t last = changed.back();
  return fmt::format("NCCL changed its choice at {} of {}. At {} it ran {} instead of {}.", changed.size(),
                     counted(defaults.points.size(), "size"), format_size(defaults.points[last].bytes),
                     describe_with_channels(with_setting.points[last].choice),
                     describe_with_channels(defaults.points[last].choice));
}

std::string describe_transports(const Run& logged) {
  std::set<std::string> kinds;
  for (const Transport& transport : logged.transports)
    kinds.insert(transport.via + (transport.nic ? fmt::format("/{}", *transport.nic) : "") +
                 (transport.gpu_direct ? "/GDRDMA" : ""));
  return join_in_prose({kinds.begin(), kinds.end()});
}

/// Describes a setting that NCCL read, but that changed nothing in its log.
TriedSetting unlogged_effect(const TuneTarget& target, const Variable& setting, const TrialResults& trace,
                             TriedSetting tried) {
  const auto simple = std::ranges::count_if(
      trace.points, [](const Point& point) { return protocol_of(point.choice) == Protocol::simple; });
  const bool has_graphs = target.config.launch == Launch::graph;
  tried.remark = "NCCL read it, and chose the same algorithms, protocols, channels and transports.";
  if (setting.name == "NCCL_BUFFSIZE") {
    constexpr std::int64_t kUsualBuffer = 4 << 20;
    const bool acts = simple > 0 && parse_integer(setting.value) != kUsualBuffer;
    tried.effect = acts ? SettingEffect::changed : SettingEffect::unchanged;
    tried.remark = fmt::format(
        "It sets the buffer size of the Simple protocol, which NCCL used at {} of {}.{}", simple,
        counted(trace.points.size(), "size"), simple > 0 && !acts ? " This value is the default." : "");
  }
  if (setting.name == "NCCL_GRAPH_MIXING_SUPPORT" && setting.value == "0") {
    tried.effect = has_graphs ? SettingEffect::changed : SettingEffect::unchanged;
    tried.remark = has_graphs ? "NCCL ran the same algorithms, but left its events out of the graphs."
                              : "It affects only CUDA graphs. Pass --graph to test it.";
  }
  if (setting.name.ends_with("NTHREADS")) tried.remark += " NCCL does not log the threads per block.";
  return tried;
}

TriedSetting logged_effect(const TuneTarget& target, const Variable& setting, const TrialResults& defaults,
                           const TrialResults& trace) {
  const std::string text = setting.assignment();
  if (trace.failure) return {text, SettingEffect::failed, trace.failure->message};
  if (const auto change = changed_choices(defaults, trace)) return {text, SettingEffect::changed, *change};
  if (describe_transports(defaults.logged) != describe_transports(trace.logged))
    return {text, SettingEffect::changed,
            fmt::format("The ranks were connected through {} instead of {}.",
                        describe_transports(trace.logged), describe_transports(defaults.logged))};
  if (!setting.name.starts_with("NCCL_"))
    return {text, SettingEffect::outside_nccl,
            "It belongs to another library, and NCCL's choices stayed the same."};
  if (find_setting(trace.logged, setting.name) == nullptr)
    return {text, SettingEffect::unread,
            "NCCL did not log reading it. The name may be misspelt, unknown to this version, unused here, or "
            "one of the few that NCCL never logs."};
  return unlogged_effect(target, setting, trace, {text, SettingEffect::unchanged});
}

}  // namespace

std::optional<TriedSetting> effect_without_running(const TuneTarget& target, const Variable& setting,
                                                   const std::function<bool()>& allows_ll128) {
  // The value is left out, because it could be a secret.
  if (!is_recordable(setting))
    return TriedSetting{setting.name, SettingEffect::not_applied,
                        "It is not a setting of NCCL, CUDA or a network library."};
  const std::string text = setting.assignment();
  if (starts_with_any(setting, {"NCCL_DEBUG"}))
    return TriedSetting{text, SettingEffect::not_applied, "It affects only NCCL's logging."};
  if (starts_with_any(setting, {"TORCH_", "OMPI_", "LD_"}) || contains(setting.name, "VISIBLE_DEVICES"))
    return TriedSetting{text, SettingEffect::not_applied,
                        "It affects the application or its launch, not the collectives."};
  if (environment_value(setting.name) == setting.value)
    return TriedSetting{text, SettingEffect::unchanged, "Your environment already sets it to this value."};
  if (const auto reason = why_not_judgeable(target, setting))
    return TriedSetting{text, SettingEffect::not_judgeable, *reason};
  if (supervisor::forces_ll128(setting) && !allows_ll128())
    return TriedSetting{text, SettingEffect::not_applied,
                        "It forces LL128, which can corrupt data on this hardware."};
  return std::nullopt;
}

TriedSetting effect_from_traces(const TuneTarget& target, const Variable& setting,
                                const TrialResults& defaults, const TrialResults& with_setting) {
  TriedSetting tried = logged_effect(target, setting, defaults, with_setting);
  if (const std::string condition = caution_for(setting);
      tried.effect == SettingEffect::changed && !condition.empty())
    tried.remark += " " + condition;
  return tried;
}

}  // namespace commroof::tuning
