#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "result/algorithm_choice.hpp"
#include "result/collective.hpp"
#include "result/library.hpp"
#include "result/machine.hpp"
#include "result/study.hpp"
#include "result/transport.hpp"
#include "util/units.hpp"

namespace commroof {

enum class Launch : std::uint8_t { eager, graph };
constexpr std::array<std::string_view, 2> names_of(Launch /*tag*/) { return {"eager", "graph"}; }

enum class Placement : std::uint8_t { out_of_place, in_place };
constexpr std::array<std::string_view, 2> names_of(Placement /*tag*/) { return {"out_of_place", "in_place"}; }
inline constexpr std::array kPlacements{Placement::out_of_place, Placement::in_place};
constexpr std::string_view in_prose(Placement placement) {
  return placement == Placement::in_place ? "in place" : "out of place";
}

/// What the ranks ran on. Only between `gpus` does data cross a link.
enum class Medium : std::uint8_t { gpus, shared_gpu, time_sliced_gpu, host_memory };
constexpr std::array<std::string_view, 4> names_of(Medium /*tag*/) {
  return {"gpus", "shared_gpu", "time_sliced_gpu", "host_memory"};
}

/// These words in the header of commroof's own table mark a time-sliced run, which its device lines cannot
/// show.
inline constexpr std::string_view kTakingTurns = " taking turns on one ";

/// The first wrong element of a result, on the lowest rank that had one.
struct Mismatch {
  int rank = 0;
  std::uint64_t index = 0;
  std::string found{};
  std::string expected{};
};

/// The times of single operations, each as long as its slowest rank took.
struct Tails {
  int samples = 0;
  double p50_us = 0;
  std::optional<double> p99_us{};  ///< From 100 samples on.
  double max_us = 0;
  double cost_us = 0;  ///< What timing each operation added to it.
};

struct Point {
  Bytes bytes = 0;
  Placement placement = Placement::out_of_place;
  double time_us = 0;                   ///< Per operation, pipelined.
  std::optional<double> time_low_us{};  ///< With time_high_us, the 95% interval of a median.
  std::optional<double> time_high_us{};
  std::optional<int> samples{};
  std::optional<int> operations_per_sample{};
  std::optional<double> enqueue_us{};  ///< The host's time to start one operation, on the slowest rank.
  std::optional<Tails> single{};
  std::vector<double> repeats_us{};  ///< The time in each pooled process. `time_us` is their median.
  /// From the GPUs' own counters: the traffic of the busiest GPU, in its busier direction.
  std::optional<double> counted_nvlink_gbs{};
  std::optional<double> counted_pcie_gbs{};
  double algbw_gbs = 0;
  std::optional<double> busbw_gbs{};  ///< Unknown if a tool prints none and the rank count is unknown.
  Choice choice{};
  std::optional<std::uint64_t> wrong{};  ///< Elements, over all ranks. Unset means unchecked.
  std::optional<Mismatch> first_wrong{};
  std::optional<double> max_error{};   ///< Older nccl-tests print this in place of `wrong`.
  std::optional<std::int64_t> line{};  ///< In the run's source.
};

/// Where one rank ran.
struct Device {
  int rank = 0;
  std::string host{};
  std::optional<int> pid{};
  std::optional<int> index{};  ///< As CUDA counts.
  std::optional<std::string> name{};
  std::optional<std::string> bus_id{};
  std::optional<std::string> uuid{};
  std::optional<int> group{};  ///< If the job was split into groups that ran side by side.
};

/// How long one rank took for an operation that all ranks began together.
struct RankTime {
  int rank = 0;
  Bytes bytes = 0;
  double time_us = 0;  ///< The median of `samples`.
  double fastest_us = 0;
  int samples = 0;
  std::optional<double> enqueue_us{};
};

struct Setting {
  std::string name{};
  std::string value{};
  std::string origin{};  ///< One of the constants below, or the path of a configuration file.
  std::optional<Source> source{};
};
inline constexpr std::string_view kFromEnvironment = "environment";
inline constexpr std::string_view kFromCommroof = "commroof";
inline constexpr std::string_view kFromPlugin = "network plugin";

/// What tells runs apart that their configuration does not, such as reg=2.
struct Label {
  std::string key{};
  std::string value{};
  bool operator==(const Label&) const = default;
};

/// One line in which NCCL says how it will run an operation.
struct Selection {
  std::optional<Collective> collective{};  ///< Not named before NCCL 2.23.
  Bytes bytes = 0;
  bool bytes_are_per_rank = false;  ///< From 2.24, for all-gather and reduce-scatter.
  Choice choice{};
};

/// One sweep of one collective in one configuration.
struct Run {
  std::optional<Collective> collective{};
  std::optional<int> ranks{};  ///< With `nodes`, those of rank 0's group if the job was split.
  std::optional<int> nodes{};
  Launch launch = Launch::eager;
  std::optional<Medium> medium{};
  std::optional<std::string> datatype{};
  std::optional<std::string> reduction{};
  Library library{};
  bool complete = false;  ///< False if it is known to have ended early.
  std::optional<int> root{};
  std::optional<int> gpus_per_thread{};  ///< How many GPUs each host thread launched for, as nccl-tests' -g.
  std::optional<std::string> tool{};     ///< See `tool_of`.
  std::optional<Source> source{};
  std::vector<std::string> inferred{};  ///< The keys above whose values the source does not state.
  std::vector<Label> labels{};
  std::optional<std::string> given_link{};  ///< From --link.
  std::optional<std::string> given_nics{};  ///< From --nics.
  std::optional<std::string> given_gpu{};   ///< From --gpu.
  std::vector<Device> devices{};
  std::vector<Setting> settings{};
  std::vector<std::string> nics{};             ///< The RDMA devices that NCCL found.
  std::vector<std::string> nic_link_layers{};  ///< "IB" or "RoCE", for each of `nics`.
  std::optional<OfiProvider> ofi_provider{};
  std::vector<Transport> transports{};
  std::vector<Clue> clues{};
  std::vector<Selection> selections{};  ///< Only where there are no points to carry them.
  std::vector<Point> points{};
  std::vector<RankTime> rank_times{};
  std::vector<Repeat> repeats{};  ///< Of a study's run.
};

/// The label that tells a cluster's runs within its nodes from those across them.
inline constexpr std::string_view kScopeLabel = "scope";
/// The label of a run between two hosts or GPUs, of `run --pairs`. Its value is the kind of the two.
inline constexpr std::string_view kPairLabel = "pair";
/// The label of a run whose operations each consume the last one's output. Its value is the chain's length.
inline constexpr std::string_view kChainLabel = "chain";
/// The label of a run with registered buffers. Its value is that of nccl-tests' -R.
inline constexpr std::string_view kRegistrationLabel = "reg";
/// The label of a run that also times the work after each all-reduce. See `rmsnorm_label`.
inline constexpr std::string_view kEpilogueLabel = "epilogue";
/// The label that numbers the sweeps of nccl-tests' -N.
inline constexpr std::string_view kCycleLabel = "cycle";
/// The label of a run that times something other than the operation.
inline constexpr std::string_view kTimeLabel = "time";
/// The label of a run that waited for each operation to end, as with nccl-tests' -z.
inline constexpr std::string_view kBlockingLabel = "blocking";
/// The label of a run whose sizes are no sweep.
inline constexpr std::string_view kSizesLabel = "sizes";
/// Its value if they are the sizes of a traced job.
inline constexpr std::string_view kSizesOfJob = "job";

/// The label of a run whose sizes are the share of one rank, as those of OSU's all-gather are.
inline constexpr std::string_view kSizeLabel = "size";
inline constexpr std::string_view kSizePerRank = "per rank";

/// The program whose output a run was read from.
enum class Tool : std::uint8_t {
  nccl_tests,
  rccl_tests,
  mscclpp_test,
  osu,
  tp_latency,
  csv,
  debug_log,
  table,
  other,
  commroof
};
/// As `Run::tool` stores them. A run that commroof measured itself stores none.
constexpr std::array<std::string_view, 8> names_of(Tool /*tag*/) {
  return {"nccl-tests", "rccl-tests", "mscclpp-test", "OSU", "tp_latency", "CSV", "NCCL debug log", "table"};
}
Tool tool_of(const Run& run);
/// True for nccl-tests and for AMD's port of it, which has the same options.
bool is_from_nccl_tests(const Run& run);

const Setting* find_setting(const Run& run, std::string_view name);
bool forces_ring(const Setting& setting);
std::optional<std::string> label_value(const Run& run, std::string_view key);
/// Whether `run --from` measured it.
bool has_sizes_of_job(const Run& run);
/// Marks a run with a residual add and an RMSNorm after each all-reduce, as in epilogue=rmsnorm:4096.
Label rmsnorm_label(int hidden_size);
/// The hidden size in that label.
std::optional<int> rmsnorm_size_of(const Run& run);
/// The run's collective, which must be known, and its epilogue: "all_reduce with RMSNorm (hidden 4096)".
std::string describe_work(const Run& run);
/// Replaces a label of the same key.
void set_label(Run& run, Label label);

/// Distinct, in rank order.
std::vector<std::string> hosts_of(const Run& run);

/// Every host calls itself this, so the name tells none apart.
inline constexpr std::string_view kLocalHost = "localhost";
/// The name of the host, or that of the run's log if the host is kLocalHost.
std::string distinct_name_of(const std::string& host, const Run& run);

/// Sets algbw and busbw from the size and the time, by nccl-tests' formulas.
void derive_bandwidths(Point& point, Collective collective, int ranks);

/// Matched by UUID: CUDA and NVML number GPUs differently.
bool uses_gpu(const Run& run, const Gpu& gpu);

/// Names the operation, the rank and the element of a point that has a `first_wrong`.
std::string describe_mismatch(const Run& run, const Point& point);

/// Hosts in one NVLink domain, as in a GB200 rack, are one node to NCCL, and their data crosses no NIC.
int nodes_as_logged(const Run& logged, int ranks, int hosts);
/// Gives a measured run what NCCL logged in an untimed pass of the same configuration.
void add_logged_facts(const Run& logged, Run& run);

}  // namespace commroof
