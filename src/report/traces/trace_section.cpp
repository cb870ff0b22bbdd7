#include "report/traces/trace_section.hpp"

#include "diagnosis/traces/trace_findings.hpp"

namespace commroof::report {
namespace {

void add_gains(Document& document, const TracedJob& job, const diagnosis::TransferHealths& healths,
               bool names_job) {
  Table table{.caption = fmt::format("What would help{}, with the most that it could take off {}",
                                     names_job ? " " + job.name : "", period_of(job)),
              .columns = {{"at most"}, {"share"}, {"change", "", kLeft}}};
  const TimeSplit mean = mean_split(job).value_or(TimeSplit{});
  for (const analysis::Gain& gain : possible_gains(job, healths)) {
    const bool is_doubtful =
        gain.change == analysis::Gain::Change::overlap && mean.unsplit_us > mean.transfer_us;
    table.rows.push_back(
        {format_time(gain.at_most_us), format_percent(gain.at_most_us / job.step_us),
         std::string(is_doubtful ? "Overlap the collectives with compute, unless they are waiting for a rank."
                                 : diagnosis::advice_for(gain.change))});
  }
  document.add_filled(std::move(table));
}

}  // namespace

std::string describe_traced_job(const TracedJob& job) {
  std::string text = job.ranks.size() == 1 && job.ranks.front().rank ? job.ranks.front().name
                                                                     : counted(job.ranks.size(), "rank");
  if (job.world_size > std::ssize(job.ranks)) text += fmt::format(" of {}", *job.world_size);
  if (job.gpu) text += " on " + *job.gpu;
  if (!job.steps_us.empty())
    text += fmt::format(", {} of {}", counted(job.steps_us.size(), "step"), format_time(job.step_us));
  if (job.windows > 1) text += fmt::format(" in {} windows", job.windows);
  return fmt::format("{}, from {}", text, name_of(job.profiler));
}

std::string describe_traced_jobs(const Result& result) {
  return result.jobs.size() == 1 ? "Traces of " + describe_traced_job(result.jobs.front())
                                 : "Traces of " + counted(result.jobs.size(), "job");
}

void add_gains_section(Document& document, const Result& result) {
  for (const TracedJob& job : result.jobs)
    add_gains(document, job, analysis::judge_transfers(result, job), result.jobs.size() > 1);
}

void add_trace_sections(Document& document, const Result& result, bool in_full) {
  for (std::size_t index = 0; index < result.jobs.size(); ++index) {
    const TracedJob& job = result.jobs[index];
    const diagnosis::TransferHealths healths = analysis::judge_transfers(result, job);
    const std::string suffix = index == 0 ? "" : fmt::format("-{}", index + 1);
    if (result.jobs.size() > 1)
      document.add(Heading{fmt::format("{}: {}", job.name, describe_traced_job(job))});
    add_breakdown(document, job, suffix);
    add_gains(document, job, healths, false);
    add_wait_map(document, job, suffix);
    add_example_step(document, job, suffix);
    add_transfers(document, job, healths, suffix, in_full);
  }
}

}  // namespace commroof::report
