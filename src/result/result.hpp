#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "result/collective.hpp"
#include "result/machine.hpp"
#include "result/serving.hpp"
#include "result/study.hpp"
#include "result/tune.hpp"
#include "util/failure.hpp"
#include "util/units.hpp"

namespace commroof {

inline constexpr int kResultFormat = 1;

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

/// How a table of commroof's own tells of time slices, which its device lines cannot.
inline constexpr std::string_view kTakingTurns = " taking turns on one ";

/// The first wrong element of a result, on the lowest rank that had one.
struct Mismatch {
  int rank = 0;
  std::uint64_t index = 0;
  std::string found{};
  std::string expected{};
};

/// What NCCL chose for an operation, spelt as in its log.
struct Choice {
  std::optional<std::string> algorithm{};
  std::optional<std::string> protocol{};
  std::optional<int> channels{};
  bool operator==(const Choice&) const = default;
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
  std::vector<double>
      repeats_us{};  ///< If the run pools processes: the time in each, of which `time_us` is the median.
  std::optional<double>
      counted_nvlink_gbs{};  ///< By the GPUs' own counters: the busiest one, in its busier direction.
  std::optional<double> counted_pcie_gbs{};
  double algbw_gbs = 0;
  std::optional<double> busbw_gbs{};  ///< Unknown if a tool prints none and the rank count is unknown.
  Choice choice{};
  std::optional<std::uint64_t> wrong{};  ///< Elements, over all ranks. Unset means unchecked.
  std::optional<Mismatch> first_wrong{};
  std::optional<double>
      max_error{};  ///< The largest deviation, which older nccl-tests print in place of a count.
  std::optional<std::int64_t> line{};  ///< In the run's source.
};

struct Library {
  std::optional<std::string> name{};
  std::optional<std::string> version{};
  std::optional<std::string> path{};
};

/// "NCCL 2.30.7", or empty.
std::string describe_library(const Library& library);

/// The product's own all-reduce.
Library own_kernel_library();
bool is_own_kernel(const Library& library);

inline constexpr std::string_view kMscclName = "MSCCL";
inline constexpr std::string_view kMscclppName = "MSCCL++";
/// With this set, MSCCL++ hands what it cannot do to NCCL and says nothing.
inline constexpr const char* kMscclppFallback = "MSCCLPP_NCCL_LIB_PATH";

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

/// The connections of one kind in a debug log.
struct Transport {
  std::string via{};         ///< "P2P", "SHM", "NET/IB", "NET/Socket" ...
  std::optional<int> nic{};  ///< An index into the run's `nics`.
  bool gpu_direct = false;
  std::vector<int> channels{};
  std::vector<int> gpus{};  ///< As CUDA counts on their hosts.
  Quote first{};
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
  std::optional<std::string> tool{};     ///< Which printed it, for an import.
  std::optional<Source> source{};
  std::vector<std::string> inferred{};  ///< The keys above whose values the source does not state.
  std::vector<Label> labels{};
  std::optional<std::string> given_link{};  ///< From --link.
  std::optional<std::string> given_nics{};  ///< From --nics.
  std::vector<Device> devices{};
  std::vector<Setting> settings{};
  std::vector<std::string> nics{};             ///< The RDMA devices that NCCL found.
  std::vector<std::string> nic_link_layers{};  ///< "IB" or "RoCE", for each of `nics`.
  std::vector<Transport> transports{};
  std::vector<Clue> clues{};
  std::vector<Selection> selections{};  ///< Only where there are no points to carry them.
  std::vector<Point> points{};
  std::vector<RankTime> rank_times{};
  std::vector<Repeat> repeats{};  ///< Of a study's run.
};

/// A condition that commroof chose, such as a shorter sweep, or a part of an input that it could not use.
struct Note {
  std::string id{};
  std::string text{};
  bool operator==(const Note&) const = default;
};

/// The note of a row or a file that holds data but could not be read.
inline constexpr std::string_view kUnreadInput = "unread-input";
/// The note of files in a folder that are no logs or results.
inline constexpr std::string_view kSkippedFiles = "skipped-files";
/// The note of a log that lies among measurements and holds none.
inline constexpr std::string_view kNoMeasurement = "no-measurement";
/// The notes of a sweep that commroof itself made shorter.
inline constexpr std::string_view kSweepLimited = "sweep-limited";
inline constexpr std::string_view kQuickSweep = "quick-sweep";
/// The label that tells a cluster's runs within its nodes from those across them.
inline constexpr std::string_view kScopeLabel = "scope";
/// The label of a run between two hosts or GPUs, of `run --pairs`. Its value is the kind of the two.
inline constexpr std::string_view kPairLabel = "pair";
/// The label of a run whose operations each consume the last one's output. Its value is the chain's length.
inline constexpr std::string_view kChainLabel = "chain";
/// The label of a run with registered buffers. Its value is that of nccl-tests' -R.
inline constexpr std::string_view kRegistrationLabel = "reg";
/// The label that numbers the sweeps of nccl-tests' -N.
inline constexpr std::string_view kCycleLabel = "cycle";
/// The label of a run that times something other than the operation.
inline constexpr std::string_view kTimeLabel = "time";
/// The label of a run whose sizes are no sweep.
inline constexpr std::string_view kSizesLabel = "sizes";
/// The `tool` of a run that is a job's log without a table.
inline constexpr std::string_view kDebugLogTool = "NCCL debug log";

struct Result {
  std::optional<std::string> created_by{};
  std::optional<std::string> command{};
  std::optional<double> wall_time_s{};
  std::vector<Note> notes{};
  std::vector<Failure> failures{};
  std::vector<Host> hosts{};
  std::vector<Topology> topologies{};
  std::vector<Run> runs{};
  std::optional<StudyRecord> study{};
  std::optional<TuneRecord> tune{};
  std::vector<ServingRun> serving{};
};

const Setting* find_setting(const Run& run, std::string_view name);
std::optional<std::string> label_value(const Run& run, std::string_view key);
/// Replaces a label of the same key.
void set_label(Run& run, Label label);
/// Unless the result has it already.
void add_note(Result& result, Note note);
/// Unless the result has it already.
void add_failure(Result& result, Failure failure);

/// Whether any run of a collective has a point.
bool has_rows(const Result& result);
/// It has a server's figures, and no run of a collective.
bool is_of_serving_alone(const Result& result);
/// What the readers said that they left out.
std::vector<std::string> unread_inputs(const Result& result);

/// Distinct, in rank order.
std::vector<std::string> hosts_of(const Run& run);

/// Sets algbw and busbw from the size and the time, by nccl-tests' formulas.
void derive_bandwidths(Point& point, Collective collective, int ranks);

/// Matched by UUID: CUDA and NVML number GPUs differently.
bool uses_gpu(const Run& run, const Gpu& gpu);

/// Names the operation, the rank and the element of a point that has a `first_wrong`.
std::string describe_mismatch(const Run& run, const Point& point);

/// NCCL names these after their collective, as in AllReduce_AGxLL_R.
bool is_symmetric_kernel(const Choice& choice);

/// "RING LL128", or empty.
std::string describe_choice(const Choice& choice);

/// "commroof" and its version.
std::string_view product_version();

/// Hosts in one NVLink domain, as in a GB200 rack, are one node to NCCL, and their data crosses no NIC.
int nodes_as_logged(const Run& logged, int ranks, int hosts);
/// Gives a measured run what NCCL logged in an untimed pass of the same configuration.
void add_logged_facts(const Run& logged, Run& run);

}  // namespace commroof
