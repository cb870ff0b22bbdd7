#pragma once

// What `commroof profile` and the reader know about the recorder. docs/reference/profiling.md describes the
// file.

#include <array>
#include <cstdint>
#include <string_view>

namespace commroof::recorder {

inline constexpr const char* kLibraryName = "libcommroof-recorder.so";
inline constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";
inline constexpr const char* kProfilerVariable = "NCCL_PROFILER_PLUGIN";

inline constexpr const char* kFolderVariable = "COMMROOF_PROFILE_FOLDER";
inline constexpr const char* kCuptiVariable = "COMMROOF_PROFILE_CUPTI";

/// A whole number in the environment.
struct NumericSetting {
  const char* variable;
  std::int64_t fallback;
  std::int64_t min;
  std::int64_t max;
};
inline constexpr std::int64_t kMonthInMs = std::int64_t{30} * 86'400'000;
inline constexpr NumericSetting kDelayMs{"COMMROOF_PROFILE_DELAY_MS", 0, 0, kMonthInMs};
inline constexpr NumericSetting kWindowMs{"COMMROOF_PROFILE_WINDOW_MS", 15'000, 10, kMonthInMs};
inline constexpr NumericSetting kEveryMs{"COMMROOF_PROFILE_EVERY_MS", 60'000, 100, kMonthInMs};
inline constexpr NumericSetting kMaxKernels{"COMMROOF_PROFILE_MAX_KERNELS", 100'000, 100, 1'000'000'000};
inline constexpr NumericSetting kMaxBytes{"COMMROOF_PROFILE_MAX_BYTES", 32 << 20, 64 << 10, 1 << 30};

inline constexpr std::string_view kFileEnding = ".commroof";
inline constexpr std::string_view kFirstWords = "commroof recording";
inline constexpr int kFileVersion = 1;

/// Why a recording lacks something.
enum class Gap : std::uint8_t { no_cupti, other_profiler, other_plugin, no_plugin, lost_records, cut_short };
constexpr std::array<std::string_view, 6> names_of(Gap /*tag*/) {
  return {"no-cupti", "other-profiler", "other-plugin", "no-plugin", "lost-records", "cut-short"};
}

}  // namespace commroof::recorder
