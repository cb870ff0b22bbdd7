#include "report/expect_report.hpp"

#include "healthy/band.hpp"
#include "report/healthy_band.hpp"
#include "util/json.hpp"

namespace commroof::report {
namespace {

using healthy::Cluster;
using healthy::HealthyTime;

std::string describe_cluster(const Cluster& cluster) {
  return fmt::format("{} {} GPUs in {}", cluster.setup.ranks, cluster.gpu->name,
                     counted(cluster.hosts, "node"));
}

std::string describe_expected_curve(const healthy::Setup& setup) {
  const HealthyTime small = healthy_time(setup, kKiB);
  const HealthyTime large = healthy_time(setup, healthy::kPeakSize);
  const auto gbs = [&](double time_us) { return busbw_gbs(setup, large.bytes, time_us); };
  if (setup.hosts_per_node > 1) {
    return fmt::format(
        "No typical figure is known for several racks. Small messages should take {} to {}, and the peak "
        "busbw should be {} to {}.",
        format_time(small.low_us), format_time(small.high_us), format_number(gbs(large.high_us)),
        format_bandwidth(gbs(large.low_us)));
  }
  return fmt::format(
      "Expect about {} for small messages ({} to {}), and a peak busbw of about {} ({} to {}).",
      format_time(small.time_us), format_time(small.low_us), format_time(small.high_us),
      format_bandwidth(gbs(large.time_us)), format_number(gbs(large.high_us)),
      format_bandwidth(gbs(large.low_us)));
}

Table expected_times_table(const healthy::Setup& setup, const std::vector<Bytes>& sizes) {
  Table table{.columns = {{"size"}}};
  table.add_column_group("time (µs)", {{"typical"}, {"from"}, {"to"}});
  table.add_column_group("busbw (GB/s)", {{"typical"}, {"from"}, {"to"}});
  for (const Bytes bytes : sizes) {
    const HealthyTime time = healthy_time(setup, bytes);
    Strings& row = table.rows.emplace_back(Strings{format_size(bytes)});
    for (const double us : {time.time_us, time.low_us, time.high_us}) row.push_back(format_number(us));
    for (const double us : {time.time_us, time.high_us, time.low_us})
      row.push_back(format_number(busbw_gbs(setup, bytes, us)));
  }
  return table;
}

std::string describe_gpu_links(const Cluster& cluster) {
  const hardware::GpuSpec& gpu = *cluster.gpu;
  const int ranks = (cluster.setup.ranks + cluster.setup.nodes - 1) / cluster.setup.nodes;
  std::string text = fmt::format("The links between the GPUs of a node carry {} in each direction ({}).",
                                 format_bandwidth(cluster.links.line_gbs), cluster.links.links);
  if (cluster.has_given_link) return text;
  if (cluster.links.line_gbs < gpu.link().line_gbs)
    text += " These GPUs have no switch, so their other links lead to GPUs that are not used.";
  if (cluster.hosts > cluster.setup.nodes) {
    text += fmt::format(" NVLink joins the nodes of a rack, up to {} GPUs.{}", gpu.rack_gpus,
                        cluster.nics ? "" : " For nodes in different racks, pass --nics.");
  }
  if (ranks < gpu.small_board_gpus) {
    text += fmt::format(" That needs NVSwitch. For a board of {} GPUs, pass --link {}.", gpu.small_board_gpus,
                        hardware::link_option(gpu.link_in_mesh(ranks, gpu.small_board_gpus)));
  }
  if (const auto bridge = gpu.bridge(); bridge && ranks <= gpu.bridge_gpus)
    text += fmt::format(" If an NVLink bridge joins them, pass --link {}.", hardware::link_option(*bridge));
  return text;
}

std::string describe_network(const Cluster& cluster) {
  const healthy::Setup& setup = cluster.setup;
  const hardware::LinkBudget& nics = cluster.nics.value();
  const double host_gbs = setup.nic_gbs * setup.nodes / cluster.hosts;
  std::string text =
      fmt::format("The ranks reach {}, which carry {}", nics.links, format_bandwidth(nics.attainable_gbs));
  if (host_gbs < 0.99 * nics.attainable_gbs)
    text += fmt::format(", but the GPUs' PCIe links carry only {}", format_bandwidth(host_gbs));
  text += setup.fabric
              ? fmt::format(". The network is {}", in_prose(*setup.fabric))
              : ". The typical times are for InfiniBand or RoCE, and the range allows for EFA's higher "
                "latency. Narrow it with --network";
  return text + ". GPUDirect RDMA is taken to work, and the switches to carry the full rate without SHARP.";
}

std::string describe_launches(const healthy::Setup& setup) {
  if (setup.gpus_per_thread == 1) {
    return "Each GPU has a process or a thread of its own. If one thread launches on several, as with -g 8 "
           "in nccl-tests, small messages take longer: pass --gpus-per-thread.";
  }
  return fmt::format("One thread launches on {} GPUs in turn, so no operation takes less than about {}.",
                     setup.gpus_per_thread,
                     format_time(launch_time_us(setup, healthy::calibration().constants)));
}

/// What the curve rests on, and where it is least sure.
Strings basis_of(const Cluster& cluster) {
  const healthy::Setup& setup = cluster.setup;
  Strings basis;
  if (setup.ranks > setup.nodes) basis.push_back(describe_gpu_links(cluster));
  if (setup.ranks > setup.nodes && setup.family == healthy::LinkFamily::pcie) {
    basis.emplace_back(
        "The range is wide because PCIe machines differ: data may cross a PCIe switch, a CPU or the link "
        "between two CPUs, and many cards cannot send to each other directly. Healthy machines with the same "
        "GPUs are up to ten times apart.");
  }
  if (cluster.nics) basis.push_back(describe_network(cluster));
  if (setup.collective == Collective::all_reduce && setup.has_nvls)
    basis.emplace_back(
        "NVSwitch does the reduction (NVLS), which needs NCCL 2.17 and a running fabric manager.");
  if (setup.collective == Collective::all_reduce && setup.nodes == 2) {
    basis.emplace_back(
        "On two nodes NCCL can use a Tree, which sends half as much as a Ring, so busbw can be above the "
        "NICs' rate. On more nodes it is lower.");
  }
  basis.push_back(describe_launches(setup));
  const healthy::Calibration& fitted = healthy::calibration();
  basis.push_back(
      fmt::format("The times are a model of NCCL with default settings, fitted to {} public curves from {} "
                  "sources. The range holds nine in ten of those measurements, and fewer of other machines. "
                  "The size is that in the first column of nccl-tests.",
                  fitted.curves, fitted.sources));
  if (!healthy::is_calibrated(setup.collective))
    basis.push_back(fmt::format("No curve of {} was in the fit, so its range is wider, and untested.",
                                name_of(setup.collective)));
  if (cluster.nics && cluster.hosts > setup.nodes)
    basis.emplace_back(
        "No curve across several racks was in the fit, so the typical figures are a best case. The range "
        "reaches down to what the nodes give over their NICs alone.");
  return basis;
}

void add_band_charts(Document& document, const Cluster& cluster, const std::vector<Bytes>& sizes) {
  if (sizes.size() < 2) return;
  const std::string_view collective = name_of(cluster.setup.collective);
  document.add(Chart{.name = "expect-bandwidth",
                     .title = fmt::format("{} bandwidth", collective),
                     .subtitle = describe_cluster(cluster),
                     .value_label = "busbw (GB/s)",
                     .band = busbw_band(cluster.setup, sizes)});
  document.add(Chart{.name = "expect-time",
                     .title = fmt::format("{} time", collective),
                     .subtitle = describe_cluster(cluster),
                     .value_label = "time per operation",
                     .scale = Chart::Scale::log_time,
                     .band = time_band(cluster.setup, sizes)});
}

}  // namespace

Document build_expect_report(const Cluster& cluster, const std::vector<Bytes>& sizes) {
  Document document{
      .title = fmt::format("Healthy {} on {}", name_of(cluster.setup.collective), describe_cluster(cluster))};
  document.add_paragraph(describe_expected_curve(cluster.setup));
  add_band_charts(document, cluster, sizes);
  document.add(expected_times_table(cluster.setup, sizes));
  document.add(Heading{"What this rests on"});
  document.add(render::Bullets{basis_of(cluster)});
  return document;
}

std::string render_expect_json(const Cluster& cluster, const std::vector<Bytes>& sizes) {
  const healthy::Setup& setup = cluster.setup;
  Json points = Json::array();
  for (const Bytes bytes : sizes) {
    const HealthyTime time = healthy_time(setup, bytes);
    points.push_back({{"bytes", bytes},
                      {"time_us", time.time_us},
                      {"low_us", time.low_us},
                      {"high_us", time.high_us},
                      {"algbw_gbs", bandwidth_gbs(bytes, time.time_us)},
                      {"busbw_gbs", busbw_gbs(setup, bytes, time.time_us)}});
  }
  return dump_json({{"collective", name_of(setup.collective)},
                    {"gpu", cluster.gpu->name},
                    {"ranks", setup.ranks},
                    {"nodes", cluster.hosts},
                    {"points", points},
                    {"basis", basis_of(cluster)}});
}

}  // namespace commroof::report
