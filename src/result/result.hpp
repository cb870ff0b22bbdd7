#pragma once

#include <optional>
#include <string>
#include <vector>

#include "result/job_evidence.hpp"
#include "result/link_test.hpp"
#include "result/machine.hpp"
#include "result/note.hpp"
#include "result/run.hpp"
#include "result/self_test.hpp"
#include "result/serving.hpp"
#include "result/study.hpp"
#include "result/traced_job.hpp"
#include "result/tune.hpp"
#include "util/failure.hpp"

namespace commroof {

inline constexpr int kResultFormat = 1;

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
  std::vector<LinkTest> link_tests{};
  std::vector<JobLog> job_logs{};
  std::vector<RankProgress> dumps{};  ///< Of PyTorch's flight recorder.
  std::vector<int> ranks_with_damaged_dumps{};
  std::vector<RankProgress> call_logs{};  ///< From the lines that NCCL_DEBUG_SUBSYS=COLL prints.
  std::vector<RasReport> ras_reports{};
  std::vector<TracedJob> jobs{};
  std::vector<SelfTest> self_tests{};
};

/// Unless the result has it already.
void add_note(Result& result, Note note);
/// Unless the result has it already.
void add_failure(Result& result, Failure failure);

/// Whether any run of a collective has a point.
bool has_rows(const Result& result);
/// Whether it holds dumps, call logs or RAS reports, which show how far the ranks of a job have got.
bool has_progress(const Result& result);
/// What the readers said that they left out.
std::vector<std::string> unread_inputs(const Result& result);

/// "commroof" and its version.
std::string_view product_version();

}  // namespace commroof
