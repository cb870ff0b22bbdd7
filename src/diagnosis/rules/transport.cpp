#include <algorithm>
#include <utility>

#include "analysis/link_budget.hpp"
#include "diagnosis/rules.hpp"
#include "util/text.hpp"

namespace commroof::diagnosis::rules {
namespace {

bool has_nvlink(const Subject& subject) {
  const auto budget = analysis::gpu_link_budget(subject.result, subject.run);
  return subject.run.medium == Medium::gpus && (budget ? budget->kind == hardware::LinkBudget::Kind::nvlink
                                                       : subject.clue(Clue::Kind::nvlink_seen) != nullptr);
}

const Setting* setting_that_disables_p2p(const Run& run) {
  const Setting* const level = find_setting(run, "NCCL_P2P_LEVEL");
  if (level != nullptr && (uppercase(level->value) == "LOC" || level->value == "0")) return level;
  const Setting* const disable = find_setting(run, "NCCL_P2P_DISABLE");
  return disable != nullptr && disable->value == "1" ? disable : nullptr;
}

/// A NIC that a GPU talks to across the link between the sockets.
std::optional<Quote> far_nic(const Subject& subject) {
  const Run& run = subject.run;
  if (const Clue* clue = subject.clue(Clue::Kind::distant_nic)) return clue->quote;
  for (const Topology* topology : analysis::topologies_for(subject.result, run)) {
    // With GPUs hidden, the log's numbers are not the matrix's.
    if (std::cmp_not_equal(topology->gpus.size(), analysis::ranks_per_node(run).value_or(0))) continue;
    for (const Transport& transport : run.transports) {
      const auto index = static_cast<std::size_t>(transport.nic.value_or(-1));
      if (transport.kind() != TransportKind::net_ib || index >= run.nics.size()) continue;
      const auto nic = std::ranges::find(topology->nics, run.nics[index], &Nic::name);
      for (const int gpu : transport.gpus) {
        if (nic == topology->nics.end() || std::cmp_greater_equal(gpu, nic->paths.size()) ||
            nic->paths[static_cast<std::size_t>(gpu)] != "SYS")
          continue;
        return Quote{transport.first.source, fmt::format("GPU {} uses {}, and {} shows SYS between them", gpu,
                                                         nic->name, describe_source(topology->source))};
      }
    }
  }
  return std::nullopt;
}

std::optional<Finding> affinity_of_run(const Subject& subject) {
  if (const Clue* core = subject.clue(Clue::Kind::one_core))
    return with_peak(subject, bound_to_one_core(core->quote));
  const auto far =
      spans_nodes(subject.run) && find_transport(subject.run, TransportKind::net_socket) == nullptr
          ? far_nic(subject)
          : std::nullopt;
  if (!far) return std::nullopt;
  return with_peak(
      subject,
      {.id = FindingId::cpu_affinity,
       .level = Level::warning,
       .message = "A GPU reaches its NIC across the link between the CPU sockets.",
       .evidence = {*far},
       .remedy =
           "Let each GPU use a NIC on its own socket: check NCCL_IB_HCA and which NICs the container gets.",
       .confirm = "nvidia-smi topo -m"});
}

}  // namespace

const Transport* find_transport(const Run& run, TransportKind kind) {
  const auto found = std::ranges::find_if(
      run.transports, [&](const Transport& transport) { return transport.kind() == kind; });
  return found == run.transports.end() ? nullptr : &*found;
}

bool spans_nodes(const Run& run) { return run.nodes ? run.nodes > 1 : hosts_of(run).size() > 1; }

Finding with_peak(const Subject& subject, Finding finding) {
  if (subject.summary.peak) finding.evidence.push_back(subject.peak_row());
  finding.expected = subject.expected_text();
  if (!finding.confirm) finding.confirm = kDebugRun;
  return finding;
}

std::optional<Finding> socket_fallback(const Subject& subject) {
  const Transport* const socket = find_transport(subject.run, TransportKind::net_socket);
  if (socket == nullptr || !spans_nodes(subject.run)) return std::nullopt;
  if (subject.run.medium == Medium::time_sliced_gpu) {
    return Finding{.id = FindingId::socket_fallback,
                   .message = "The ranks posed as separate nodes, and communicated through TCP sockets.",
                   .evidence = {socket->first}};
  }
  Finding finding{.id = FindingId::socket_fallback,
                  .level = Level::warning,
                  .message = "Traffic between the nodes goes through TCP sockets, not RDMA.",
                  .evidence = {socket->first},
                  .remedy =
                      "If the hosts have RDMA NICs, install the verbs libraries or the network plugin, "
                      "expose /dev/infiniband to the container, and unset NCCL_IB_DISABLE.",
                  .confirm = "ibv_devinfo"};
  if (const Clue* verbs = subject.clue(Clue::Kind::no_verbs)) finding.evidence.push_back(verbs->quote);
  if (const Setting* off = find_setting(subject.run, "NCCL_IB_DISABLE");
      off != nullptr && off->value == "1") {
    finding.evidence.push_back(quote_setting(subject.run, *off));
  }
  return with_peak(subject, std::move(finding));
}

std::optional<Finding> topology_file_wrong(const Subject& subject) {
  // Slower than any PCIe link or RDMA NIC.
  constexpr double kMinPlausibleGbs = 1;
  const Run& run = subject.run;
  const Setting* const file = find_setting(run, "NCCL_TOPO_FILE");
  const Clue* const figure = analysis::ring_search_figure(run);
  if (file == nullptr || figure == nullptr || figure->value >= kMinPlausibleGbs ||
      find_transport(run, TransportKind::net_socket) != nullptr)
    return std::nullopt;
  return with_peak(subject,
                   {.id = FindingId::topology_file_wrong,
                    .level = Level::warning,
                    .message = fmt::format("The topology file makes NCCL believe that its links carry only "
                                           "{}, so it chooses its channels and paths badly.",
                                           format_bandwidth(figure->value.value())),
                    .evidence = {figure->quote, quote_setting(run, *file)},
                    .remedy = "Correct link_speed and link_width in the file, or use the one that your cloud "
                              "publishes for this machine.",
                    .confirm = fmt::format("NCCL_TOPO_DUMP_FILE=seen.xml {}", kDebugRun)});
}

std::optional<Finding> gdr_off(const Subject& subject) {
  const Run& run = subject.run;
  const Clue* const disabled = subject.clue(Clue::Kind::no_gpu_direct);
  const Transport* const verbs = find_transport(run, TransportKind::net_ib);
  // These GPUs have no GPUDirect RDMA. A GB10 needs none, since its memory is the host's.
  const std::string gpu = analysis::gpu_name(subject.result, run).value_or("");
  if (contains(gpu, "GB10") || contains(gpu, "GeForce")) return std::nullopt;
  // NCCL also says "Disabled" of distant NICs that it then does not use.
  if (!spans_nodes(run) || (disabled == nullptr && verbs == nullptr) ||
      std::ranges::any_of(run.transports, &Transport::gpu_direct) ||
      find_transport(run, TransportKind::net_socket) != nullptr) {
    return std::nullopt;
  }
  Finding finding{
      .id = FindingId::gdr_off,
      .level = Level::warning,
      .message = "GPUDirect RDMA is off, so traffic between the nodes is copied through host memory.",
      .remedy =
          "Load nvidia-peermem or use DMA-BUF, and check that each GPU has a NIC on its PCIe switch. NCCL up "
          "to 2.22.3 can miss the loaded module.",
      .confirm = "lsmod | grep -E 'nvidia_peermem|nv_peer_mem'; nvidia-smi topo -m"};
  if (disabled != nullptr && contains(disabled->quote.text, "(distance ")) {
    finding.remedy =
        "The driver supports it, but NCCL finds the NIC too far from the GPU. Use a NIC on the GPU's PCIe "
        "switch, or allow the longer path with NCCL_NET_GDR_LEVEL=SYS and measure again. On Grace hosts, "
        "NCCL_NET_GDR_C2C=1 does that too.";
    finding.confirm = "nvidia-smi topo -m";
  }
  if (disabled != nullptr) finding.evidence.push_back(disabled->quote);
  if (const Setting* level = find_setting(run, "NCCL_NET_GDR_LEVEL"))
    finding.evidence.push_back(quote_setting(run, *level));
  if (verbs != nullptr) finding.evidence.push_back(verbs->first);
  return with_peak(subject, std::move(finding));
}

std::optional<Finding> p2p_disabled(const Subject& subject) {
  const Setting* const setting = setting_that_disables_p2p(subject.run);
  const Transport* const shm = find_transport(subject.run, TransportKind::shm);
  if (setting == nullptr || subject.run.medium != Medium::gpus ||
      analysis::ranks_per_node(subject.run) == 1 ||
      find_transport(subject.run, TransportKind::p2p) != nullptr)
    return std::nullopt;
  const bool nvlink = has_nvlink(subject);
  Finding finding{
      .id = FindingId::p2p_disabled,
      .level = nvlink ? Level::warning : Level::info,
      .message = nvlink ? "A setting disables peer-to-peer transfers between the GPUs, so their data goes "
                          "through host memory instead of NVLink."
                        : "A setting disables peer-to-peer transfers between the GPUs. That costs a lot of "
                          "bandwidth if they have NVLink, and often little over PCIe.",
      .evidence = {quote_setting(subject.run, *setting)},
      .remedy = "Remove NCCL_P2P_DISABLE and NCCL_P2P_LEVEL from the environment and from nccl.conf.",
      .confirm = "env | grep NCCL_P2P; grep -s NCCL_P2P ~/.nccl.conf /etc/nccl.conf"};
  if (shm != nullptr) finding.evidence.push_back(shm->first);
  return with_peak(subject, std::move(finding));
}

std::optional<Finding> shm_fallback(const Subject& subject) {
  const Transport* const shm = find_transport(subject.run, TransportKind::shm);
  if (shm == nullptr || setting_that_disables_p2p(subject.run) != nullptr || !has_nvlink(subject))
    return std::nullopt;
  return with_peak(
      subject,
      {.id = FindingId::shm_fallback,
       .level = Level::warning,
       .message = "GPUs that have NVLink communicate through host memory, and no setting asks for that.",
       .evidence = {shm->first},
       .remedy = "Check that the NVLinks are up, that the fabric manager runs, and that every process can "
                 "see all of the node's GPUs.",
       .confirm = "nvidia-smi nvlink --status; nvidia-smi topo -p2p n"});
}

std::optional<Finding> protocol_pinned(const Subject& subject) {
  const Run& run = subject.run;
  if (label_value(run, kArmLabel)) return std::nullopt;
  Finding finding{.id = FindingId::protocol_pinned,
                  .remedy = "Unset the variable, measure again and compare."};
  Strings forced;
  for (const char* name : {"NCCL_PROTO", "NCCL_ALGO"}) {
    const Setting* const setting = find_setting(run, name);
    if (setting == nullptr || setting->value.empty() || run.medium == Medium::host_memory) continue;
    // On two nodes, only Ring makes busbw the network's rate.
    const bool measures_network = forces_ring(*setting) && run.nodes == 2;
    if (!measures_network && setting->origin != kFromPlugin && setting->origin != kFromCommroof)
      finding.level = Level::warning;
    forced.push_back(fmt::format("{}={}", name, setting->value));
    finding.evidence.push_back(quote_setting(run, *setting));
  }
  if (forced.empty()) return std::nullopt;
  finding.message = fmt::format("{} limit{} the algorithms or protocols that NCCL may choose.",
                                join_in_prose(forced), forced.size() == 1 ? "s" : "");
  if (uppercase(forced.front()) == "NCCL_PROTO=LL")
    finding.message += " The LL protocol reaches at most half of the peak bandwidth.";
  if (finding.level == Level::info) {
    finding.message += run.nodes == 2 && uppercase(forced.back()) == "NCCL_ALGO=RING"
                           ? " On two nodes that is the right way to measure the network."
                           : " commroof or a network plugin set this on purpose.";
    finding.remedy.reset();
    return finding;
  }
  finding.confirm = "env -u NCCL_PROTO -u NCCL_ALGO all_reduce_perf -b 8 -e 8G -f 2";
  return with_peak(subject, std::move(finding));
}

Findings cpu_affinity(Diagnosis& diagnosis) {
  Findings findings = apply_to_runs(affinity_of_run, diagnosis);
  std::ranges::move(ranks_on_one_core(diagnosis.result), std::back_inserter(findings));
  return findings;
}

}  // namespace commroof::diagnosis::rules
