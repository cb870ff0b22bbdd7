#include "study/external_programs.hpp"

#include <algorithm>

#include "readers/inputs.hpp"
#include "util/secrets.hpp"

namespace commroof::study {
namespace {

Strings program_flags(const Arm& arm, const SizeRange& sizes) {
  Strings flags{"-b", fmt::format("{}", sizes.min),
                "-e", fmt::format("{}", sizes.max),
                "-f", fmt::format("{}", std::max<Bytes>(sizes.factor, 2)),
                "-w", "5"};
  const auto add = [&](const Strings& words) { flags.insert(flags.end(), words.begin(), words.end()); };
  const bool is_slow = arm.layout.medium == Medium::time_sliced_gpu;
  add({"-n", is_slow ? "5" : "50"});
  // The first launch of a graph is cold, and ten spread its cost.
  if (arm.launch == Launch::graph) add({"-G", is_slow ? "1" : "10"});
  if (arm.kernel) {
    add({"-k", fmt::format("{}", *arm.kernel)});
    return flags;
  }
  add({"-d", std::string(name_of(arm.datatype))});
  if (arm.registration != Registration::none)
    add({"-R", fmt::format("{}", static_cast<int>(arm.registration))});
  // Without a launcher one process drives all GPUs, which a build without MPI can do too.
  if (!arm.layout.cluster) add({"-g", fmt::format("{}", arm.layout.ranks)});
  return flags;
}

/// The variables go through `env`, since launchers do not carry variables to other hosts.
Strings program_environment(const Arm& arm, const Run& traced) {
  const supervisor::Layout& layout = arm.layout;
  Strings words{find_on_path("env").value_or("/usr/bin/env"), "-u", kMscclppFallback};
  for (const Variable& variable : supervisor::inherited_variables()) words.push_back(variable.assignment());
  for (const Setting& setting : traced.settings) {
    if (setting.origin == kFromCommroof && !setting.name.starts_with("NCCL_DEBUG") &&
        setting.name != "NCCL_HOSTID")
      words.push_back(setting.name + "=" + setting.value);
  }
  for (const Variable& variable : arm.environment) words.push_back(variable.assignment());
  if (layout.medium == Medium::host_memory) return words;
  words.emplace_back("NCCL_DEBUG=WARN");
  if (!arm.kernel && layout.library.path) words.push_back("LD_PRELOAD=" + *layout.library.path);
  Strings uuids;
  for (const VisibleGpu& gpu : layout.gpus) uuids.push_back(gpu.uuid);
  if (!uuids.empty()) words.push_back("CUDA_VISIBLE_DEVICES=" + join(uuids, ","));
  return words;
}

/// The programs are silent for a whole row of their table, which on a slow link takes minutes.
Seconds max_row_time(const Arm& arm, const Run& traced) {
  // A row times two placements, and the factor is doubled again for the warm-up and a margin.
  const double operations = 4.0 * (arm.launch == Launch::graph ? 500 : 50);
  // The untimed operation may have had to connect the ranks, and no link is slower than this.
  constexpr double kSlowestBytesPerSecond = 1e7;
  if (traced.points.empty()) return {};
  const Point& largest = traced.points.back();
  return operations * Seconds(std::min(largest.time_us / 1e6,
                                       static_cast<double>(largest.bytes) / kSlowestBytesPerSecond));
}

/// Finds a line in which nccl-tests, mscclpp-test or NCCL says that it does not support the request.
std::optional<std::string> find_unsupported_message(std::string_view log) {
  for (const std::string_view line : split(log, '\n')) {
    const std::string text = lowercase(line);
    if (const std::size_t at = text.find("no algorithm"); at != std::string::npos)
      return fmt::format("NCCL says: {}", trim(line.substr(at)));
    const bool is_invalid = contains(text, "invalid usage") || contains(text, "invalid argument");
    if (const std::size_t at = text.find("test nccl failure"); at != std::string::npos && is_invalid)
      return fmt::format("The program says: {}", trim(line.substr(at)));
    if (contains(text, "invalid kernel") && !contains(text, "cuda"))
      return fmt::format("The program says: {}", trim(line));
  }
  return std::nullopt;
}

Run only_run_in(const std::string& log_path, const Arm& arm) {
  Result read = readers::read_inputs({log_path}, {.collective = arm.collective});
  const auto has_rows = [](const Run& run) { return !run.points.empty(); };
  if (std::ranges::count_if(read.runs, has_rows) != 1 ||
      find_clue(read.runs.front().clues, Clue::Kind::separate_copies) != nullptr)
    throw MeasurementError(fmt::format(
        "{} does not hold exactly one result table. Under a launcher, the program must be built with MPI.",
        log_path));
  Run run = std::move(*std::ranges::find_if(read.runs, has_rows));
  if (run.ranks != arm.layout.ranks)
    throw MeasurementError(
        fmt::format("the program ran {} ranks, not {}. Under a launcher it must be built with MPI.",
                    run.ranks.value_or(0), arm.layout.ranks));
  const Library& asked = arm.layout.library;
  if (!arm.kernel && family_of(asked) == LibraryFamily::nccl && run.library.version &&
      run.library.version != asked.version)
    throw MeasurementError(fmt::format("the program ran NCCL {}, not {}, because it is linked statically.",
                                       *run.library.version, asked.version.value_or("")));
  if (!arm.kernel) run.library = asked;
  return run;
}

}  // namespace

std::optional<std::string> find_program(const Strings& folders, Collective collective, bool of_mscclpp) {
  std::string name(name_of(collective));
  if (of_mscclpp) std::erase(name, '_');
  for (const std::string& folder : folders) {
    // Only the folder is resolved, since the program may be a link whose name matters.
    std::string path = fmt::format("{}/{}{}_perf", real_path(folder), name, of_mscclpp ? "_test" : "");
    if (file_exists(path)) return path;
  }
  return std::nullopt;
}

std::vector<supervisor::ChildCommand> program_commands(const Arm& arm, const Run& traced) {
  std::optional<supervisor::Cluster> cluster = arm.layout.cluster;
  if (arm.kernel && !cluster) {
    cluster = supervisor::make_cluster("mpirun", {"localhost"});
    cluster->per_node = arm.layout.ranks;
  }
  std::vector<supervisor::ChildCommand> commands;
  std::vector<Bytes> covered;
  for (const SizeRange& sizes : arm.sizes) {
    if (sizes.min == sizes.max && std::ranges::find(covered, sizes.min) != covered.end()) continue;
    std::ranges::copy(requested_sizes(sizes), std::back_inserter(covered));
    Strings words = program_environment(arm, traced);
    words.push_back(arm.program.value());
    std::ranges::move(program_flags(arm, sizes), std::back_inserter(words));
    commands.push_back(cluster ? cluster->command(words) : supervisor::ChildCommand{words});
  }
  return commands;
}

Run run_program(const supervisor::JobContext& context, const std::string& log_name, const Arm& arm,
                const Run& traced) {
  std::optional<Run> whole;
  int part = 0;
  supervisor::JobContext with_longer_timeout = context;
  if (context.timeout > Seconds::zero()) with_longer_timeout.timeout += max_row_time(arm, traced);
  for (const supervisor::ChildCommand& command : program_commands(arm, traced)) {
    const std::string name = fmt::format("{}{}", log_name, part++ == 0 ? "" : fmt::format("-{}", part));
    const supervisor::JobResult job = supervisor::run_external(with_longer_timeout, name, command);
    const std::string log = read_file(job.log_path).value_or("");
    // Wrong results end the program with an error too, and are worth keeping.
    const bool has_footer = contains(log, "Out of bounds values");
    if (job.failure && (job.is_fatal() || !has_footer)) {
      const auto refusal =
          job.failure->kind() == Failure::Kind::crashed ? find_unsupported_message(log) : std::nullopt;
      if (refusal) throw Unsupported(hide_secrets(*refusal));
      throw Error(*job.failure);
    }
    Run run = only_run_in(job.log_path, arm);
    if (whole) {
      std::ranges::move(run.points, std::back_inserter(whole->points));
    } else {
      whole = std::move(run);
    }
  }
  Run& run = whole.value();
  const bool has_placement =
      std::ranges::find(run.points, arm.placement, &Point::placement) != run.points.end();
  std::erase_if(run.points, [&](const Point& point) {
    return point.bytes == 0 || (has_placement && point.placement != arm.placement);
  });
  std::ranges::stable_sort(run.points, {}, &Point::bytes);
  run.points.erase(std::ranges::unique(run.points, {}, &Point::bytes).begin(), run.points.end());
  run.medium = arm.layout.medium;
  run.settings = traced.settings;
  std::erase_if(run.settings, [](const Setting& setting) { return setting.name.starts_with("NCCL_DEBUG"); });
  return std::move(run);
}

}  // namespace commroof::study
