#include "cli/options/job_options.hpp"

#include <filesystem>

#include "analysis/traces/job_calls.hpp"
#include "readers/inputs.hpp"
#include "util/files.hpp"

namespace commroof::cli {
namespace {

/// It ends in a slash, so that a prefix is a folder above it.
std::string resolved_with_slash(const std::string& path) {
  std::error_code ignored;
  return (std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored) / "").string();
}

/// A result inside a folder of traces would also be read as a second job from then on.
void protect_job_input(const std::string& input, const std::string& output) {
  const std::string from = resolved_with_slash(input);
  const std::string into = resolved_with_slash(output);
  const bool is_file_in_output =
      !is_folder(input) && resolved_with_slash(std::filesystem::path(real_path(input)).parent_path()) == into;
  if (into.starts_with(from) || from.starts_with(into + "logs/") || is_file_in_output)
    throw InputError(
        fmt::format("writing to {} would change the input {}. Choose another place with -o.", output, input));
}

void require_one_job(const std::vector<TracedJob>& jobs) {
  if (jobs.empty())
    throw InputError(
        "--from: the inputs hold no traced job. Pass the folder of commroof profile, or a job's traces.");
  if (jobs.size() == 1) return;
  Strings names;
  for (const TracedJob& job : jobs) names.push_back(job.name);
  throw InputError(fmt::format("--from takes one job, but the inputs hold {}: {}. Name one of them.",
                               jobs.size(), name_some(names)));
}

}  // namespace

void JobOptions::add_to(std::vector<Option>& options, const std::string& help) {
  options.push_back(repeated("--from", "PATH", help, paths, as_text));
  options.push_back(
      needing({"--from"}, value("--nodes", "N", "The job's hosts, if its traces do not show them", nodes,
                                as_integer(1, 1'000'000))));
}

Result JobOptions::read(const std::optional<std::string>& output) const {
  for (const std::string& path : paths) {
    if (output && file_exists(path)) protect_job_input(path, *output);
  }
  Result inputs = readers::read_inputs(paths, {});
  require_one_job(inputs.jobs);
  if (nodes) inputs.jobs.front().given_nodes = nodes;
  const analysis::JobCalls job = analysis::calls_of_job(inputs.jobs.front());
  if (job.calls.empty() && job.left_out.empty())
    throw InputError("--from: the job makes no call of a collective.");
  if (job.calls.empty())
    throw InputError(fmt::format(
        "--from: none of the job's calls can be measured. These are left out: {}. commroof profile "
        "records the sizes of NCCL's calls.",
        join(job.left_out, "; ")));
  std::erase_if(inputs.notes, [](const Note& note) { return !note.is(NoteId::unread_input); });
  return {.notes = std::move(inputs.notes), .jobs = std::move(inputs.jobs)};
}

}  // namespace commroof::cli
