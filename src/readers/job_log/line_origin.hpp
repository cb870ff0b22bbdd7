#pragma once

#include <map>
#include <optional>
#include <string>

#include "result/job_evidence.hpp"

namespace commroof::readers {

/// The process that printed a line, as far as the line itself tells.
struct Printer {
  std::optional<int> rank{};
  /// srun's task number, or a rank within a process group. Either is the global rank only in simple jobs.
  std::optional<int> likely_rank{};
  std::string host{};
  std::optional<int> pid{};

  auto operator<=>(const Printer&) const = default;
};

struct LineOrigin {
  Printer printer{};
  std::optional<int> gpu{};
  std::optional<double> time_s{};  ///< Since the start of the year.
  std::size_t prefix_length = 0;   ///< Of the tags and times that launchers and loggers put first.
};

/// Understands the prefixes of PyTorch, NCCL, srun, mpirun, pdsh, Ray, kubectl, vLLM, SGLang and syslog.
LineOrigin origin_of(std::string_view line);
/// The first date and time in the text, in seconds since the start of the year.
std::optional<double> time_in(std::string_view text);

/// Completes printers from what other lines of their file, and its name, say about ranks.
class ProcessTable {
 public:
  explicit ProcessTable(const std::string& file);

  /// A process is in many communicators, and its rank in the largest is its global rank.
  void add_process(const Printer& process, int communicator_size);
  /// Takes note of the ranks that a line shows.
  void add_line(const Printer& printer);
  void distrust_likely_ranks() { trusts_likely_ranks_ = false; }

  [[nodiscard]] Printer complete(Printer printer) const;
  [[nodiscard]] std::vector<RankHost> hosts() const;

 private:
  struct KnownRank {
    int rank = 0;
    int communicator_size = 0;
  };

  std::map<std::pair<int, std::string>, KnownRank> by_pid_and_host_;
  std::map<int, std::string> host_of_rank_;
  std::optional<int> rank_of_file_;
  bool trusts_likely_ranks_ = true;
};

}  // namespace commroof::readers
