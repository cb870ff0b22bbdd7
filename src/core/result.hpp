#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/collective.hpp"
#include "core/machine.hpp"
#include "core/units.hpp"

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

struct Point {
  Bytes bytes = 0;
  Placement placement = Placement::out_of_place;
  double time_us = 0;                   ///< Per operation, pipelined.
  std::optional<double> time_low_us{};  ///< With time_high_us, the 95% interval of a median.
  std::optional<double> time_high_us{};
  std::optional<int> samples{};
  std::optional<int> operations_per_sample{};
  double algbw_gbs = 0;
  double busbw_gbs = 0;
  Choice choice{};
  std::optional<std::uint64_t> wrong{};  ///< Elements, over all ranks. Unset means unchecked.
  std::optional<Mismatch> first_wrong{};
};

struct Library {
  std::optional<std::string> name{};
  std::optional<std::string> version{};
  std::optional<std::string> path{};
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
};

struct Setting {
  std::string name{};
  std::string value{};
  std::string origin{};  ///< kFromEnvironment, kFromCommroof, or the path of a configuration file.
};
inline constexpr std::string_view kFromEnvironment = "environment";
inline constexpr std::string_view kFromCommroof = "commroof";

/// One sweep of one collective in one configuration.
struct Run {
  std::optional<Collective> collective{};
  std::optional<int> ranks{};
  std::optional<int> nodes{};
  Launch launch = Launch::eager;
  std::optional<Medium> medium{};
  std::optional<std::string> datatype{};
  std::optional<std::string> reduction{};
  Library library{};
  bool complete = false;
  std::vector<Device> devices{};
  std::vector<Setting> settings{};
  std::vector<Point> points{};
};

/// A condition that commroof chose for a measurement, such as a shorter sweep.
struct Note {
  std::string id{};
  std::string text{};
  bool operator==(const Note&) const = default;
};

struct Result {
  std::optional<std::string> created_by{};
  std::optional<std::string> command{};
  std::optional<double> wall_time_s{};
  std::vector<Note> notes{};
  std::vector<std::string> failures{};  ///< Why parts of the measurement are missing.
  std::vector<Host> hosts{};
  std::vector<Run> runs{};
};

/// Matched by UUID: CUDA and NVML number GPUs differently.
bool uses_gpu(const Run& run, const Gpu& gpu);

/// Names the operation, the rank and the element of a point that has a `first_wrong`.
std::string describe_mismatch(const Run& run, const Point& point);

/// "RING LL128", or empty.
std::string describe_choice(const Choice& choice);

/// "commroof" and its version.
std::string_view product_version();

}  // namespace commroof
