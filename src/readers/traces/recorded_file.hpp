#pragma once

// What the readers of profilers share.

#include "readers/parsed_file.hpp"
#include "timeline/recording.hpp"

namespace commroof::readers {

inline constexpr std::size_t kMaxEventsPerFile = 50'000'000;
inline constexpr std::size_t kMaxGpusPerFile = 256;
inline constexpr std::size_t kMaxGroupsPerFile = 100'000;
inline constexpr Bytes kMaxMessageBytes = 1024 * kGiB;

/// What the name of a range that PyTorch puts around a call says, as in "nccl:send 0->1".
timeline::CallFacts facts_in_range_name(std::string_view name);
bool is_range_of_pytorch_call(std::string_view name);
/// Whether a call of CUDA or HIP with this name gives the GPU a kernel, a graph or a copy.
bool launches_gpu_work(std::string_view name);
/// For these collectives, NCCL counts the share of one rank.
bool counts_one_share(std::optional<Collective> collective);

/// Moves the timelines into the file, and notes what they leave out.
void finish_recording(timeline::Recording& recording, ParsedFile& file);

}  // namespace commroof::readers
