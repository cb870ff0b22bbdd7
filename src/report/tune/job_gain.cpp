#include <algorithm>

#include "report/tune/tune_section.hpp"
#include "report/wording.hpp"

namespace commroof::report {
namespace {

std::string as_part_of_step(double time_us, const TunedJob& job) {
  return fmt::format("{}{} of {}", format_time(time_us),
                     job.step_us > 0 ? fmt::format(" ({})", format_percent(time_us / job.step_us)) : "",
                     job.has_steps ? "a step" : "the trace");
}

/// The bound comes from the job alone, so it holds on whatever machine the search ran.
std::string describe_gain_limit(const TunedJob& job) {
  constexpr double kMinorShare = 0.1;
  double exposed_us = 0;
  double transfer_us = 0;
  for (const TunedCall& call : job.calls) {
    if (!call.exposed_us) return "";
    exposed_us += *call.exposed_us;
    transfer_us += call.transfer_us;
  }
  return exposed_us < kMinorShare * transfer_us
             ? fmt::format(
                   "Compute hides nearly all of the tuned transfers, so tuning them can save at most {}.",
                   as_part_of_step(exposed_us, job))
             : fmt::format(
                   "The job's tuned transfers are exposed for {}, which is the most that faster ones can "
                   "save.",
                   as_part_of_step(exposed_us, job));
}

}  // namespace

std::string describe_step_gain(const StepGain& gain, const TunedJob& job) {
  // The interval is the benchmark's. A real job has gained less than its lower end, so it is not shown.
  if (gain.low_us > 0) return fmt::format("could save up to about {}", as_part_of_step(gain.saved_us, job));
  if (gain.high_us < 0) return fmt::format("could lose about {}", as_part_of_step(-gain.saved_us, job));
  return "was not shown to gain";
}

void add_step_gain(Document& document, const TuneRecord& record) {
  const TunedJob& job = record.job.value();
  std::string estimate;
  if (record.step_gain) estimate = fmt::format("The job {}. ", describe_step_gain(*record.step_gain, job));
  if (job.why_no_estimate)
    estimate = fmt::format("There is no estimate of the job's gain, because {}. ", *job.why_no_estimate);
  document.add_paragraph(std::string(trim(estimate + describe_gain_limit(job))));
}

void add_job_mix(Document& document, const TuneRecord& record) {
  constexpr std::array<std::string_view, names_of(Weighting{}).size()> kWeights{
      "exposed transfer time", "transfer time", "their number and size"};
  const TunedJob& job = record.job.value();
  Table table{
      .caption = fmt::format("The calls of {} in {}, weighted by {}", job.name,
                             job.has_steps ? "a step" : "the trace",
                             kWeights.at(static_cast<std::size_t>(job.weighting))),
      .columns = {{"collective", "", kLeft}, {"size"}, {"calls"}, {"transfer"}, {"exposed"}, {"weight"}}};
  for (const TunedCall& call : job.calls) {
    table.rows.push_back({std::string(name_of(call.collective)), format_size(call.bytes),
                          format_calls(call.calls),
                          call.transfer_us > 0 ? format_time(call.transfer_us) : kUnknown,
                          cell(call.exposed_us, format_time), format_percent(call.weight)});
  }
  document.add_filled(std::move(table));
  if (!job.left_out.empty()) {
    document.add(
        Paragraph{"These calls were not tuned. NCCL's variables apply to all of its calls, so they can "
                  "change those too:"});
    document.add(Bullets{job.left_out});
  }
  const auto is_gain = [](const ConditionalGain& gain) { return gain.speedup && gain.speedup->is_gain(); };
  if (record.speedup || std::ranges::any_of(record.conditional, is_gain)) {
    document.add(Paragraph{fmt::format(
        "A real job can gain less than a benchmark. To check the gain, run the job "
        "again with the settings, under commroof profile -o after. Then run: commroof compare {} after",
        shell_command({job.name}))});
  }
}

}  // namespace commroof::report
