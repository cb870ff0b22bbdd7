#include "report/nccl_tests_table.hpp"

#include "core/text.hpp"
#include "report/wording.hpp"

namespace commroof::report {
namespace {

/// As many decimals as fit.
std::string fitted(double value, std::size_t width) {
  for (int decimals = 2; decimals >= 0; --decimals) {
    std::string text = textf("{:{}.{}f}", value, width, decimals);
    if (text.size() <= width) return text;
  }
  return textf("{:{}.{}e}", value, width, width >= 7 ? 1 : 0);
}

std::string leading_cells(const Strings& c) {
  return textf("{:>10}  {:>12}  {:>8}  {:>6}  {:>6}", c[0], c[1], c[2], c[3], c[4]);
}

std::string placement_cells(const Strings& c, bool details) {
  const std::string usual = textf("  {:>7}  {:>6}  {:>6}  {:>6}", c[0], c[1], c[2], c[3]);
  return details ? usual + textf("  {:>7}  {:>7}  {:>7}", c[4], c[5], c[6]) : usual;
}

std::string figures(const Point& point, bool details) {
  return placement_cells(
      {fitted(point.time_us, 7), fitted(point.algbw_gbs, 6), fitted(point.busbw_gbs.value_or(0), 6),
       point.wrong ? textf("{:g}", static_cast<double>(*point.wrong)) : "N/A",
       fitted(point.time_low_us.value_or(0), 7), fitted(point.time_high_us.value_or(0), 7),
       textf("{}", point.samples.value_or(0))},
      details);
}

}  // namespace

std::string table_header(const Run& run, bool details) {
  std::string out = textf("# {}\n# Using devices\n", printable(describe_setup(run)));
  for (const Device& device : run.devices) {
    out += textf("#  Rank {:2} Group  0 Pid {:6} on {:>10} device {:2} [{}] {}\n", device.rank,
                 device.pid.value_or(0), printable(device.host), device.index.value_or(0),
                 device.bus_id.value_or("host"), printable(device.name.value_or("CPU")));
  }
  const std::string names =
      placement_cells({"time", "algbw", "busbw", "#wrong", "low", "high", "samples"}, details);
  const std::string units = placement_cells({"(us)", "(GB/s)", "(GB/s)", "", "(us)", "(us)", ""}, details);
  out += textf("#\n# {0}{1:^{3}}{2:^{3}}\n", leading_cells(Strings(5)), "out-of-place", "in-place",
               names.size());
  out += textf("# {0}{1}{1}\n", leading_cells({"size", "count", "type", "redop", "root"}), names);
  return out + textf("# {0}{1}{1}\n", leading_cells({"(B)", "(elements)", "", "", ""}), units);
}

std::string table_row(const Run& run, const Point& out_of_place, const Point& in_place, bool details) {
  const Bytes shares = is_shared_out(run.collective.value()) ? static_cast<Bytes>(run.ranks.value()) : 1;
  return textf("{:12}  {:12}  {:>8}  {:>6}  {:6}{}{}\n", in_place.bytes,
               in_place.bytes / shares / sizeof(float), run.datatype.value(), run.reduction.value(), -1,
               figures(out_of_place, details), figures(in_place, details));
}

std::string table_footer(const Run& run) {
  int failed_checks = 0;
  double busbw_sum = 0;
  for (const Point& point : run.points) {
    failed_checks += point.wrong > 0U ? 1 : 0;
    busbw_sum += point.busbw_gbs.value_or(0);
  }
  return textf(
      "# Out of bounds values : {} {}\n# Avg bus bandwidth    : {:g} \n#\n# Collective test concluded: "
      "{}_perf\n\n",
      failed_checks, failed_checks > 0 ? "FAILED" : "OK",
      run.points.empty() ? 0 : busbw_sum / static_cast<double>(run.points.size()),
      name_of(run.collective.value()));
}

}  // namespace commroof::report
