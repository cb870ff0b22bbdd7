#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace commroof::readers {

/// A limit on the sequence numbers of calls, so that no arithmetic on them overflows.
inline constexpr std::int64_t kMaxSequence = std::int64_t{1} << 53U;

/// Gives one name to all spellings of an operation, such as nccl:_all_gather_base, _ALLGATHER_BASE and
/// AllGather.
std::string operation_name(std::string_view spelling);
/// Whether all ranks must pass this operation the same number of elements.
bool has_equal_inputs(std::string_view operation);

/// Chooses from a Python stack the frame that its author would look at first.
class FrameChooser {
 public:
  /// Among equally good frames, the one that is offered first wins. Returns true once none can be better.
  bool offer(std::string_view file, std::string_view line, std::string_view function);
  /// "train.py:53 in step", or nothing if every frame lies within torch.distributed.
  [[nodiscard]] std::optional<std::string> frame() const { return frame_; }

 private:
  int merit_ = 0;
  std::optional<std::string> frame_;
};

/// How well a frame in this file shows where a call came from: 2 in the user's code, 1 in a library, and 0 in
/// PyTorch's own wrappers.
int merit_of_frame(std::string_view file);

}  // namespace commroof::readers
