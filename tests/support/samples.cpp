#include "support/samples.hpp"

#include "util/text.hpp"

namespace commroof::test {

Host switched_host(int gpus) {
  Host host{.name = "node1"};
  for (int i = 0; i < gpus; ++i) {
    host.before.gpus.push_back({.index = i,
                                .name = "NVIDIA H100 80GB HBM3",
                                .uuid = fmt::format("GPU-{}", i),
                                .bus_id = fmt::format("0000:{:02x}:00", i),
                                .pcie = PcieLink{1, 16},
                                .pcie_max = PcieLink{5, 16},
                                .nvlinks = {{std::string(kNvSwitch), 18, 26.562}}});
  }
  return host;
}

Run ideal_run(const Host& host, int ranks, double alpha_us, double algbw_gbs) {
  Run run{.collective = Collective::all_reduce,
          .ranks = ranks,
          .nodes = 1,
          .medium = Medium::gpus,
          .library = {"NCCL", "2.30.7"},
          .complete = true};
  for (int rank = 0; rank < ranks; ++rank) {
    const Gpu& gpu = host.before.gpus.at(static_cast<std::size_t>(rank));
    run.devices.push_back({.rank = rank, .host = host.name, .name = gpu.name, .uuid = gpu.uuid});
  }
  for (Bytes bytes = 8; bytes <= 8 * kGiB; bytes *= 2) {
    const double time_us = alpha_us + (static_cast<double>(bytes) / algbw_gbs / 1e3);
    const double algbw = bandwidth_gbs(bytes, time_us);
    run.points.push_back({.bytes = bytes,
                          .time_us = time_us,
                          .algbw_gbs = algbw,
                          .busbw_gbs = algbw * 2 * (ranks - 1) / ranks,
                          .choice = {"RING", bytes < kMiB ? "LL" : "SIMPLE", 24},
                          .wrong = 0});
  }
  return run;
}

Result ideal_result() {
  const Host host = switched_host(4);
  return {.hosts = {host}, .runs = {ideal_run(host, 4, 20, 240)}};
}

}  // namespace commroof::test
