#include "report/export/nccl_tests_table.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "report/wording.hpp"
#include "result/datatype.hpp"
#include "result/nccl_version.hpp"
#include "util/environment.hpp"

namespace commroof::report {
namespace {

struct BenchColumn {
  std::string_view name;
  std::string_view unit;
  std::size_t width;
  std::string text;
};

/// Prints as many decimals as fit.
std::string format_to_width(std::optional<double> value, std::size_t width) {
  if (!value) return "N/A";
  for (int decimals = 2; decimals >= 0; --decimals) {
    std::string text = fmt::format("{:.{}f}", *value, decimals);
    if (text.size() <= width) return text;
  }
  return fmt::format("{:.{}e}", *value, width >= 7 ? 1 : 0);
}

/// Gives one placement's columns, with their figures.
std::vector<BenchColumn> bench_columns(const BenchTableSettings& settings,
                                       const BenchRow::PlacementResult& cells) {
  const Point& point = cells.point;
  std::vector<BenchColumn> columns;
  const auto add_time = [&](std::string_view name, std::optional<double> us) {
    columns.push_back({name, "(us)", 7, format_to_width(us, 7)});
  };
  add_time(settings.enqueue_as_time ? "cputime" : "time", printed_time(settings, point));
  columns.push_back({"algbw", "(GB/s)", 6, format_to_width(point.algbw_gbs, 6)});
  columns.push_back({"busbw", "(GB/s)", 6, format_to_width(point.busbw_gbs, 6)});
  columns.push_back(
      {"#wrong", "", 6, point.wrong ? fmt::format("{:g}", static_cast<double>(*point.wrong)) : "N/A"});
  if (settings.shows_iterations) {
    const IterationSummary summary = summarize_iterations(cells.iterations, settings.skipped_iterations);
    add_time("i_min", summary.min);
    add_time("i_max", summary.max);
    add_time("i_p99", summary.p99);
    columns.push_back({"i_cv%", "(%)", 7, format_to_width(summary.deviation_percent, 7)});
  }
  if (settings.shows_intervals) {
    add_time("low", point.time_low_us);
    add_time("high", point.time_high_us);
    columns.push_back({"samples", "", 7, fmt::format("{}", point.samples.value_or(0))});
  }
  if (settings.shows_tails) {
    const Tails tails = point.single.value_or(Tails{});
    const auto if_timed = [&](double us) { return point.single ? std::optional(us) : std::nullopt; };
    add_time("p50", if_timed(tails.p50_us));
    add_time("p99", tails.p99_us);
    add_time("max", if_timed(tails.max_us));
    add_time("cost", if_timed(tails.cost_us));
  }
  if (settings.shows_enqueue) add_time("enqueue", point.enqueue_us);
  return columns;
}

template <class Part>
std::string aligned(const std::vector<BenchColumn>& columns, Part part) {
  std::string line;
  for (const BenchColumn& column : columns) line += fmt::format("  {:>{}}", column.*part, column.width);
  return line;
}

std::string leading_cells(const Strings& cells) {
  return fmt::format("{:>10}  {:>12}  {:>8}  {:>6}  {:>6}", cells[0], cells[1], cells[2], cells[3], cells[4]);
}

std::string remarks_on_flags(const BenchTableSettings& settings) {
  constexpr std::array<std::string_view, 4> kBlocking{
      "", "each iteration is followed by a wait and a barrier", "each iteration is followed by a wait",
      "each iteration is followed by a wait and an untimed barrier"};
  std::string lines;
  if (settings.blocking > 0)
    lines +=
        fmt::format("# Blocking Enabled: {}\n", kBlocking.at(static_cast<std::size_t>(settings.blocking)));
  if (settings.shows_iterations)
    lines += fmt::format("# Per-Iteration Report: from a second pass, on the slowest rank; {} skipped\n",
                         settings.skipped_iterations);
  if (settings.parallel_init) lines += "# Parallel Init Enabled: each thread connects its own ranks\n";
  if (settings.shows_intervals)
    lines +=
        "# Adaptive: times are medians, low and high their 95% interval; the counts above do not apply\n";
  if (settings.shows_tails)
    lines +=
        "# Tails: p50, p99 and max are of single operations on the slowest rank, and include the cost of "
        "timing each\n";
  return lines;
}

}  // namespace

void BenchRow::describe(const Run& run) {
  const Collective collective = run.collective.value();
  type = run.datatype.value();
  const Bytes shares = is_shared_out(collective) ? static_cast<Bytes>(run.ranks.value()) : 1;
  count = cells.front().point.bytes / shares / size_of(find_datatype(type).value());
  root = run.root.value_or(-1);
  // nccl-tests prints these two reductions wrongly, and parsers of its table expect that.
  redop = collective == Collective::sendrecv ? "sum" : run.reduction.value();
  if (collective == Collective::hypercube) redop.clear();
}

void BenchTable::add(BenchRow row, bool keeps_it) {
  for (const BenchRow::PlacementResult& cells : row.cells) {
    failed_checks += cells.point.wrong > 0U ? 1 : 0;
    busbw_sum += cells.point.busbw_gbs.value_or(0);
    ++points;
  }
  if (keeps_it) rows.push_back(std::move(row));
}

std::string BenchTable::program() const { return fmt::format("{}_perf", name_of(run.collective.value())); }

IterationSummary summarize_iterations(const IterationTimes& iterations, int skipped) {
  if (iterations.by_process.empty()) return {};
  std::vector<double> times = iterations.by_process.front();
  for (const std::vector<double>& own : iterations.by_process)
    std::ranges::transform(times, own, times.begin(), std::ranges::max);
  std::vector<double> kept(times.begin() + skipped, times.end());
  std::ranges::sort(kept);
  const auto count = static_cast<double>(kept.size());
  const double mean = std::accumulate(kept.begin(), kept.end(), 0.0) / count;
  double squares = 0;
  for (const double time : kept) squares += (time - mean) * (time - mean);
  const double deviation = std::sqrt(squares / count);
  const auto nearest_rank = [&](std::size_t percent) {
    return kept[(((kept.size() * percent) + 99) / 100) - 1];
  };
  return {std::move(times),
          kept.front(),
          kept.back(),
          mean,
          kept[kept.size() / 2],
          nearest_rank(95),
          nearest_rank(99),
          deviation,
          mean > 0 ? 100 * deviation / mean : 0};
}

double printed_time(const BenchTableSettings& settings, const Point& point) {
  return settings.enqueue_as_time ? point.enqueue_us.value_or(point.time_us) : point.time_us;
}

int nccl_version_code(const Library& library) {
  const std::string version = library.version.value_or("");
  const auto parts = split(version, '.');
  if (family_of(library) != LibraryFamily::nccl || parts.size() != 3) return 0;
  const auto part = [&](std::size_t i) { return parse_count(parts[i]).value_or(0); };
  return NcclVersion{part(0), part(1), part(2)}.code();
}

std::string table_header(const BenchTable& table) {
  const BenchTableSettings& settings = table.settings;
  const SizeRange& sizes = settings.sizes;
  const bool multiplies = sizes.factor > 1;
  const int library = nccl_version_code(table.run.library);
  std::string out = fmt::format("# {}{}\n# Collective test starting: {}\n", product_version(),
                                library > 0 ? fmt::format(" nccl-library={}", library) : "", table.program());
  out += fmt::format(
      "# nThread {} nGpus {} minBytes {} maxBytes {} step: {}({}) warmup iters: {} iters: {} agg iters: {} "
      "validation: {} graph: {} unalign: {}\n",
      settings.threads, settings.gpus, sizes.min, sizes.max, multiplies ? sizes.factor : sizes.step,
      multiplies ? "factor" : "bytes", settings.warmups, settings.iterations, settings.grouped,
      settings.checks, settings.graph_launches, settings.skipped_elements);
  if (const auto epilogue = label_value(table.run, kEpilogueLabel))
    out += fmt::format("# Epilogue: {} (each time includes a residual add and an RMSNorm)\n", *epilogue);
  out += fmt::format("{}# {}\n#\n# Using devices\n", remarks_on_flags(settings),
                     printable(describe_setup(table.run)));
  for (const Device& device : table.run.devices) {
    out += fmt::format("#  Rank {:2} Group {:2} Pid {:6} on {:>10} device {:2} [{}] {}\n", device.rank,
                       device.group.value_or(0), device.pid.value_or(0), printable(device.host),
                       device.index.value_or(0), device.bus_id.value_or("host"),
                       printable(device.name.value_or("CPU")));
  }
  const std::vector<BenchColumn> columns = bench_columns(settings, {});
  const std::string names = aligned(columns, &BenchColumn::name);
  out += fmt::format("#\n# {0}{1:^{3}}{2:^{3}}\n", leading_cells(Strings(5)), "out-of-place", "in-place",
                     names.size());
  out += fmt::format("# {0}{1}{1}{2}\n", leading_cells({"size", "count", "type", "redop", "root"}), names,
                     settings.timestamps ? fmt::format("{:>21}", "timestamp") : "");
  return out + fmt::format("# {0}{1}{1}\n", leading_cells({"(B)", "(elements)", "", "", ""}),
                           aligned(columns, &BenchColumn::unit));
}

std::string table_row(const BenchTableSettings& settings, const BenchRow& row) {
  std::string line = fmt::format("{:12}  {:12}  {:>8}  {:>6}  {:6}", row.cells.front().point.bytes, row.count,
                                 row.type, row.redop, row.root);
  for (const BenchRow::PlacementResult& cells : row.cells)
    line += aligned(bench_columns(settings, cells), &BenchColumn::text);
  return line + (settings.timestamps ? fmt::format("{:>21}\n", local_time()) : "\n");
}

std::string table_footer(const BenchTable& table) {
  const auto judged = [](bool is_fine) { return is_fine ? "OK" : "FAILED"; };
  return fmt::format(
      "# Out of bounds values : {} {}\n# Avg bus bandwidth    : {:g} {}\n#\n# Collective test concluded: "
      "{}\n\n",
      table.failed_checks, judged(table.failed_checks == 0), table.average_busbw(),
      table.settings.min_busbw_gbs ? judged(table.is_fast_enough()) : "", table.program());
}

std::string rank_time_lines(const Run& run) {
  if (run.rank_times.empty()) return "";
  const RankTime& first = run.rank_times.front();
  std::string lines =
      fmt::format("# Each rank's time for one eager operation of {} that all began together; medians of {}\n",
                  format_size(first.bytes), first.samples);
  for (const RankTime& time : run.rank_times) {
    lines += fmt::format("#  rank {:2} on {:>10}: {:>9.2f} us{}\n", time.rank,
                         printable(run.devices.at(static_cast<std::size_t>(time.rank)).host), time.time_us,
                         time.enqueue_us ? fmt::format(", enqueued in {:.2f} us", *time.enqueue_us) : "");
  }
  return lines;
}

}  // namespace commroof::report
