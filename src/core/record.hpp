#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/result.hpp"

namespace commroof {

/// A GPU as CUDA shows it to a worker.
struct VisibleGpu {
  int index = 0;
  std::string name{};
  std::string uuid{};
  std::optional<Bytes> free_bytes{};  ///< Set once the GPU has proved usable.
};

/// What a probe worker found.
struct Inventory {
  std::vector<VisibleGpu> gpus{};
  Library library{};
  bool can_capture_graphs = true;
  bool ranks_can_share_gpu = false;  ///< As threads whose kernels run at the same time.
};

struct Heartbeat {};
struct RunEnd {};

/// What a worker tells its supervisor. A Run opens a run, and what follows belongs to it. Its lists come
/// as records of their own, because launchers break long lines.
using Record = std::variant<Inventory, Heartbeat, Note, Run, Device, Setting, Point, RunEnd>;

/// One tagged and checksummed line, without its line end.
std::string encode_record(const Record& record);

/// Nothing for an ordinary line. Throws MeasurementError for a record that was damaged on its way.
std::optional<Record> decode_record(std::string_view line);

void apply_record(const Record& record, Result& result);

/// How the supervisor tells a worker that it started which one it is.
inline constexpr const char* kRankVariable = "COMMROOF_RANK";
inline constexpr const char* kSizeVariable = "COMMROOF_SIZE";

/// A worker's last words start with this, so that the supervisor can quote them.
inline constexpr std::string_view kErrorPrefix = "error: ";

}  // namespace commroof
