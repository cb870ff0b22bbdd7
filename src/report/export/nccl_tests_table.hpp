#pragma once

// The output of nccl-tests, piece by piece as it is measured.

#include "protocol/record.hpp"
#include "result/sweep.hpp"
#include "util/text.hpp"

namespace commroof::report {

/// What nccl-tests prints of its flags, and the columns that were asked for.
struct BenchTableSettings {
  Strings arguments{};
  int threads = 1;
  int gpus = 1;
  SizeRange sizes{};
  int warmups = 0;
  int iterations = 0;
  int grouped = 1;
  int checks = 0;
  int graph_launches = 0;
  int skipped_elements = 0;
  int blocking = 0;
  int skipped_iterations = 0;
  bool parallel_init = false;
  bool enqueue_as_time = false;
  bool timestamps = false;
  std::optional<double> min_busbw_gbs{};
  bool shows_iterations = false;
  bool shows_intervals = false;
  bool shows_tails = false;
  bool shows_enqueue = false;
};

struct BenchRow {
  struct PlacementResult {
    Point point;
    IterationTimes iterations;
  };

  std::vector<PlacementResult> cells{};  ///< Out of place, then in place.
  std::uint64_t count = 0;
  std::string type{};
  std::string redop{};
  int root = -1;

  /// Fills in the leading columns, once there are cells.
  void describe(const Run& run);
};

struct BenchTable {
  BenchTableSettings settings{};
  Run run{};  ///< The first run, which the header describes.
  std::string start_time{};
  std::vector<BenchRow> rows{};
  int failed_checks = 0;
  double busbw_sum = 0;
  double points = 0;

  void add(BenchRow row, bool keeps_it);
  [[nodiscard]] std::string program() const;
  [[nodiscard]] double average_busbw() const { return points > 0 ? busbw_sum / points : 0; }
  /// nccl-tests allows a tenth less than NCCL_TESTS_MIN_BW.
  [[nodiscard]] bool is_fast_enough() const {
    return average_busbw() >= 0.9 * settings.min_busbw_gbs.value_or(0);
  }
};

/// The times are in microseconds, and the statistics follow nccl-tests' definitions.
struct IterationSummary {
  std::vector<double> times;  ///< The slowest process of each iteration, skipped ones too.
  double min, max, mean, p50, p95, p99, deviation, deviation_percent;
};
IterationSummary summarize_iterations(const IterationTimes& iterations, int skipped);

/// Returns what the time column shows.
double printed_time(const BenchTableSettings& settings, const Point& point);
/// Returns the code that ncclGetVersion gives, or 0 for another library.
int nccl_version_code(const Library& library);

std::string table_header(const BenchTable& table);
std::string table_row(const BenchTableSettings& settings, const BenchRow& row);
std::string table_footer(const BenchTable& table);
/// Writes each rank's time as a comment line, if the run has such times.
std::string rank_time_lines(const Run& run);

/// Writes the file of -J. Of the environment, it holds only the run's settings.
std::string render_test_json(const BenchTable& table, bool has_ended,
                             const std::optional<std::string>& failure);

}  // namespace commroof::report
