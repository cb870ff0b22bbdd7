#include "all_reduce_table.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "readers/csv_table.hpp"
#include "stats/quantiles.hpp"
#include "util/error.hpp"

namespace commroof::calibration {
namespace {

using decode::Kernel;
using CurveKey = std::tuple<std::string_view, Kernel, Launch, int>;
using TimesBySize = std::map<Bytes, std::vector<double>>;

/// The source's collectors run nccl-tests eagerly, and TensorRT-LLM's kernel under graphs.
std::pair<Kernel, Launch> kernel_in(const readers::TsvRow& row) {
  const std::string& source = row.text("kernel_source");
  if (source == "NCCL") return {Kernel::nccl, Launch::eager};
  if (source == "TRTLLM") return {Kernel::trtllm, Launch::graph};
  return {require_name<Kernel>(row.text("backend")),
          require_name<Launch>(std::string(split(source, '_').back()))};
}

decode::Curve median_curve(int ranks, const TimesBySize& times) {
  decode::Curve curve{.ranks = ranks};
  for (const auto& [bytes, us] : times) curve.samples.push_back({bytes, stats::median(us)});
  return curve;
}

void add_condensed(AllReduceTable& table, const CurveKey& key, const TimesBySize& times) {
  const auto& [system, kernel, launch, ranks] = key;
  const decode::Curve whole = median_curve(ranks, times);
  decode::PublishedTimes& row =
      table.rows.emplace_back(decode::PublishedTimes{system, kernel, launch, ranks, {}});
  decode::Curve kept{.ranks = ranks};
  for (const Bytes bytes : decode::kPublishedSizes) {
    // The product calls these sizes measured.
    if (!times.contains(bytes))
      throw InputError(fmt::format("{} has no time of {} at {} on {} GPUs.", system, name_of(kernel),
                                   format_size(bytes), ranks));
    const double us = stats::median(times.at(bytes));
    row.us.at(kept.samples.size()) = us;
    kept.samples.push_back({bytes, us});
  }
  for (const decode::Sample& sample : whole.samples) {
    const auto timing = decode::read_curve(kept, ranks, sample.bytes);
    if (timing && timing->basis == decode::Basis::interpolated)
      table.errors.push_back(std::abs((timing->time_us / sample.time_us) - 1));
  }
}

}  // namespace

AllReduceTable condense_all_reduces(const std::string& path) {
  std::map<CurveKey, TimesBySize> curves;
  readers::read_tsv(path, [&](const readers::TsvRow& row) {
    if (row.text("dtype") == "int8") return;
    const auto [kernel, launch] = kernel_in(row);
    const CurveKey key{decode::system_named(row.text("system")).name, kernel, launch, row.count("num_gpus")};
    curves[key][2 * static_cast<Bytes>(row.positive("elements"))].push_back(row.positive("latency_us"));
  });
  AllReduceTable table;
  for (const auto& [key, times] : curves) add_condensed(table, key, times);
  return table;
}

}  // namespace commroof::calibration
