#include "diagnosis/failure_lines.hpp"

#include <algorithm>

#include "util/regex.hpp"

namespace commroof::diagnosis {
namespace {

struct KnownFailure {
  Regex pattern;
  const char* remedy;
};

/// Causes come before the symptoms that follow from them, and special cases before general ones.
const std::vector<KnownFailure>& known_failures() {
  static const std::vector<KnownFailure> kKnown{
      {Regex("fallen off the bus"),
       "A GPU has fallen off the PCIe bus (Xid 79), which makes the other ranks time out. Drain its host, "
       "and power-cycle it."},
      {Regex(R"(error 12\b|status=12\b|RETRY_EXC_ERR)"),
       "A NIC gave up reaching its peer. On RoCE, check NCCL_IB_GID_INDEX and that all hosts and switches "
       "use one MTU; on InfiniBand, check the cables and the subnet manager."},
      {Regex("Got completion"),
       "A NIC reported an error. Check that ACS is off and that the limit on locked memory is unlimited."},
      {Regex("(shm_open|shared memory).*Permission denied"),
       "NCCL cannot create its shared memory. Make /dev/shm writable, with mode 1777."},
      {Regex(R"(attaching to shared memory segment .*\(size 0\))"),
       "Some ranks use cuMem host memory and others do not. Set NCCL_CUMEM_HOST_ENABLE=0 on all of them."},
      {Regex("creating shared memory segment|failed to extend /dev/shm"),
       "/dev/shm is probably too small. Give the container a larger one, as with docker run --shm-size=1g."},
      {Regex("ibv_reg_mr"),
       "A NIC could not register memory. Raise the limit on locked memory, with ulimit -l unlimited or "
       "docker run --ulimit memlock=-1."},
      {Regex("Duplicate GPU"), "Two ranks were given the same GPU. Give each rank a GPU of its own."},
      {Regex("algorithm/protocol available"),
       "NCCL_ALGO or NCCL_PROTO leaves nothing that can run this operation. Unset them."},
      {Regex("any NET plugin|Error: network"),
       "The network that NCCL_NET names cannot be loaded. Install its plugin, or unset the variable."},
      {Regex("system not yet initialized"),
       "The fabric manager is not ready. Start nvidia-fabricmanager, in the same version as the driver."},
      {Regex("driver version is insufficient"),
       "The driver is too old. Upgrade it, or use a build of NCCL and of the program for the driver's CUDA "
       "version."},
      {Regex("out of memory"), "A GPU ran out of memory. Free some, or use less. In nccl-tests, lower -e."},
      {Regex("remote process exited"),
       "Another rank failed first, or the network did. Look for the earliest error in the other ranks' "
       "logs."},
      {Regex("Watchdog caught"),
       "A collective timed out. Look for a rank that reports no timeout, since it never arrived, or for one "
       "whose OpType differs from the others' at the same SeqNum."},
      {Regex("Ctrl-C|KeyboardInterrupt"), "Someone interrupted the run, perhaps because it hung."},
      {Regex("DUE TO TIME LIMIT"), "Slurm ended the job at its time limit. It hung, or it needs more time."},
  };
  return kKnown;
}

}  // namespace

std::vector<Quote> warnings_of(const Run& run, WarningSeverity severity) {
  std::vector<Quote> quotes;
  for (const Clue& clue : run.clues) {
    if (clue.kind == Clue::Kind::warning && severity_of_warning(clue.quote.text) == severity)
      quotes.push_back(clue.quote);
  }
  return quotes;
}

bool has_finished(const Run& run) {
  const bool has_footer = find_clue(run.clues, Clue::Kind::passed_checks) != nullptr ||
                          find_clue(run.clues, Clue::Kind::failed_checks) != nullptr;
  return run.complete && !run.points.empty() && (has_footer || !run.tool);
}

std::vector<Quote> failure_lines(const Run& run) {
  std::vector<Quote> failures;
  for (const Clue& clue : run.clues) {
    if (clue.kind == Clue::Kind::failure) failures.push_back(clue.quote);
  }
  if (has_finished(run)) return failures;
  std::vector<Quote> lines = warnings_of(run, WarningSeverity::error);
  if (const auto unknown = warnings_of(run, WarningSeverity::unknown);
      lines.empty() && !run.complete && !unknown.empty())
    lines.push_back(unknown.back());
  lines.insert(lines.end(), failures.begin(), failures.end());
  return lines;
}

std::optional<std::string> remedy_for(const std::vector<Quote>& lines) {
  for (const KnownFailure& known : known_failures()) {
    if (std::ranges::any_of(lines, [&](const Quote& line) { return known.pattern.matches(line.text); }))
      return known.remedy;
  }
  return std::nullopt;
}

}  // namespace commroof::diagnosis
