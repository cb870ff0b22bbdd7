#include "cli/options/recorder_options.hpp"

#include <cmath>
#include <filesystem>

#include "plugins/recorder/interface.hpp"
#include "system/settings.hpp"
#include "util/console.hpp"
#include "util/files.hpp"

namespace commroof::cli {
namespace {

auto as_milliseconds(const recorder::NumericSetting& setting) {
  return [&setting](const std::string& text) {
    const double time_ms = as_time(text).count() * 1000;
    if (time_ms < static_cast<double>(setting.min) || time_ms > static_cast<double>(setting.max))
      throw InputError(fmt::format("'{}' is not a time from {}ms to 720h.", text, setting.min));
    return static_cast<std::int64_t>(std::llround(time_ms));
  };
}

std::int64_t as_file_size(const std::string& text) {
  const auto min = static_cast<Bytes>(recorder::kMaxBytes.min);
  const auto max = static_cast<Bytes>(recorder::kMaxBytes.max);
  if (const Bytes size = as_size(text); size >= min && size <= max) return static_cast<std::int64_t>(size);
  throw InputError(
      fmt::format("'{}' is not a size from {} to {}.", text, format_size(min), format_size(max)));
}

std::string as_existing_file(const std::string& text) {
  if (!file_exists(text) || is_folder(text)) throw InputError(fmt::format("there is no file {}.", text));
  return std::filesystem::absolute(text);
}

std::optional<std::string> if_other_library(const std::string& value) {
  return value.empty() || lowercase(value) == "none" || value.ends_with(recorder::kLibraryName)
             ? std::nullopt
             : std::optional(value);
}

/// NCCL also takes a plugin from its configuration files, and by its default name.
std::optional<std::string> users_profiler_plugin() {
  if (const auto value = environment_value(recorder::kProfilerVariable)) return if_other_library(*value);
  std::vector<Setting> settings;
  system::add_nccl_file_settings(settings);
  if (const auto setting = std::ranges::find(settings, recorder::kProfilerVariable, &Setting::name);
      setting != settings.end())
    return if_other_library(setting->value);
  const std::string folders = environment_value("LD_LIBRARY_PATH").value_or("");
  for (const std::string_view folder : split(folders, ':')) {
    if (std::string path = fmt::format("{}/libnccl-profiler.so", folder); file_exists(path)) return path;
  }
  return std::nullopt;
}

}  // namespace

void RecorderOptions::add_to(std::vector<Option>& options) {
  const auto as_kernels =
      as_integer(static_cast<int>(recorder::kMaxKernels.min), static_cast<int>(recorder::kMaxKernels.max));
  add_section(
      options, "Recording",
      {value("--delay", "TIME", "Record nothing for this long after CUDA starts, such as 5m", delay_ms,
             as_milliseconds(recorder::kDelayMs)),
       value("--window", "TIME", "How long a window lasts at most (15s)", window_ms,
             as_milliseconds(recorder::kWindowMs)),
       value("--every", "TIME", "How often a window begins, once the job has run a while (1m)", every_ms,
             as_milliseconds(recorder::kEveryMs)),
       value("--max-kernels", "N", "End a window after this many kernels (100000, or no limit with --window)",
             max_kernels, as_kernels),
       value("--max-size", "SIZE",
             "Drop a process's oldest events beyond this size (32M, or 512M with --window)", max_bytes,
             as_file_size),
       value("--cupti", "FILE", "The libcupti.so for a job that has none of its own", cupti,
             as_existing_file)});
}

std::vector<Variable> RecorderOptions::variables(const std::string& folder) const {
  const std::string library = required_companion("the recorder", recorder::kLibraryName);
  const std::optional<std::string> injected =
      if_other_library(environment_value(recorder::kInjectionVariable).value_or(""));
  const std::optional<std::string> plugin = users_profiler_plugin();
  if (injected || plugin) {
    const char* const lost = injected ? "no kernels" : "no sizes";
    print_diagnostic(
        fmt::format("note: the job already has a profiler, {}. It stays, so commroof records {}.\n",
                    printable(injected ? *injected : *plugin), injected && plugin ? "nothing" : lost));
  }
  std::vector<Variable> all{
      {recorder::kFolderVariable, std::filesystem::absolute(folder).lexically_normal()}};
  if (!injected) all.push_back({recorder::kInjectionVariable, library});
  if (!plugin) all.push_back({recorder::kProfilerVariable, library});
  // With --window, the default limits must not end the window early.
  const auto bytes = window_ms && !max_bytes ? std::optional<std::int64_t>(512 * kMiB) : max_bytes;
  const auto kernels = window_ms && !max_kernels ? std::optional(recorder::kMaxKernels.max) : max_kernels;
  for (const auto& [setting, number] : {std::pair{recorder::kDelayMs, delay_ms},
                                        {recorder::kWindowMs, window_ms},
                                        {recorder::kEveryMs, every_ms},
                                        {recorder::kMaxKernels, kernels},
                                        {recorder::kMaxBytes, bytes}}) {
    if (number) all.push_back({setting.variable, std::to_string(*number)});
  }
  if (cupti) all.push_back({recorder::kCuptiVariable, *cupti});
  return all;
}

}  // namespace commroof::cli
