// Findings about the measurement itself: whether it can be trusted, and what it was a measurement of.

#include "analysis/rules.hpp"
#include "core/text.hpp"

namespace commroof::analysis::rules {

void wrong_results(const Result& result, Findings& findings) {
  std::uint64_t wrong_points = 0;
  std::string first;
  for (const Run& run : result.runs) {
    for (const Point& point : run.points) {
      if (point.first_wrong && wrong_points++ == 0) first = describe_mismatch(run, point);
    }
  }
  if (wrong_points == 0) return;
  findings.push_back(
      {.id = "wrong-results",
       .level = Level::error,
       .message = textf("Wrong data in {}. The first: {}.", counted(wrong_points, "result"), first),
       .remedy = "Do not trust these timings. Unset any forced NCCL_PROTO, try another version of the "
                 "library, and check the hardware for errors."});
}

void run_aborted(const Result& result, Findings& findings) {
  for (const std::string& failure : result.failures) {
    findings.push_back(
        {.id = "run-aborted",
         .level = Level::error,
         .message = "The measurement ended early: " + failure,
         .remedy = "The points that finished are kept. The raw logs have the workers' whole output."});
  }
}

void medium_without_links(const Result& result, Findings& findings) {
  if (result.runs.empty()) return;
  const Run& run = result.runs.front();
  if (run.medium == Medium::host_memory) {
    findings.push_back(
        {.id = "host-memory",
         .message = "These are MPI collectives in host memory. They say nothing about GPUs or their links."});
  }
  if (run.medium == Medium::shared_gpu) {
    findings.push_back({.id = "shared-gpu",
                        .message =
                            "The ranks shared one GPU and talked through its memory. The figures show NCCL's "
                            "kernels and launch path, not a link."});
  }
  if (run.medium == Medium::time_sliced_gpu) {
    findings.push_back(
        {.id = "time-sliced",
         .message =
             "The ranks were processes that took turns on one GPU, so the timings mean nothing: they are the "
             "GPU's time slices. The run shows only whether NCCL works and gives right results.",
         .remedy = "NCCL 2.30.3 or later runs ranks on one GPU at the same time. Get it with \"conda create "
                   "-p ./nccl "
                   "-c conda-forge 'nccl>=2.30.3'\" and pass --nccl-lib ./nccl."});
  }
}

void chosen_conditions(const Result& result, Findings& findings) {
  for (const Note& note : result.notes) findings.push_back({.id = note.id, .message = note.text});
}

}  // namespace commroof::analysis::rules
