#include "report/tune/tune_section.hpp"

#include <algorithm>

#include "report/wording.hpp"

namespace commroof::report {
namespace {

template <class Enum>
std::string in_words(Enum value) {
  std::string words(name_of(value));
  std::ranges::replace(words, '_', ' ');
  return words;
}

std::string speedup_interval(const Speedup& speedup) {
  return fmt::format("{} to {}", format_speedup(speedup.low), format_speedup(speedup.high));
}

std::string interval_title() { return format_percent(1 - kTuneAlpha) + " interval"; }

std::string describe_speedup(const Speedup& speedup) {
  return fmt::format("{} times as fast ({}: {})", format_speedup(speedup.factor), interval_title(),
                     speedup_interval(speedup));
}

/// Says what the overall speedup was measured under.
std::string describe_basis(const Result& result) {
  const Run& run = result.runs.front();
  const Strings& assumed = result.tune->assumed;
  std::string_view mean = run.points.size() > 1 ? " This is the geometric mean over the sizes." : "";
  if (result.tune->job && result.tune->job->calls.size() > 1)
    mean = " This is the weighted geometric mean over the job's calls.";
  return fmt::format("with {}.{}{}", run.launch == Launch::graph ? "CUDA graphs" : "eager launches", mean,
                     assumed.empty() ? "" : fmt::format(" It relies on --assume {}.", join(assumed, ",")));
}

std::string describe_conditional(const ConditionalGain& gain, bool is_search) {
  const std::string settings = join(gain.settings, " ");
  if (!gain.speedup) return fmt::format("{} could not be timed. {}", settings, gain.remark);
  if (!gain.speedup->is_gain())
    return fmt::format("{} showed no gain, and is not always safe. With it, NCCL is {}.", settings,
                       describe_speedup(*gain.speedup));
  return fmt::format(
      "{} would make NCCL a further {}. It is not always safe, so it is left out of {}the other figures. {} "
      "If that holds, tune again with --assume {}. {}",
      settings, describe_speedup(*gain.speedup), is_search ? "nccl.env and " : "", gain.explanation,
      join(gain.conditions, ","), gain.remark);
}

std::string summarize_search(const Result& result) {
  const TuneRecord& record = *result.tune;
  if (record.speedup)
    return fmt::format("{} Without any change to the application, NCCL is {} {}",
                       record.speedup->is_gain() ? "Tuning helps." : "Tuning helps only at some sizes.",
                       describe_speedup(*record.speedup), describe_basis(result));
  const bool is_cut_short = std::ranges::find(record.candidates, CandidateStatus::untried,
                                              &TuneCandidate::status) != record.candidates.end();
  return fmt::format("Keep the defaults: no {}setting or rule showed a confirmed gain.{}",
                     record.conditional.empty() ? "" : "safe ",
                     is_cut_short ? " Raise --budget to try the remaining candidates." : "");
}

std::string summarize_list(const Result& result) {
  const std::optional<Speedup>& speedup = result.tune->speedup;
  const bool is_split = !result.tune->conditional.empty();
  if (!speedup && !result.failures.empty()) return "NCCL failed with this list of settings.";
  if (!speedup)
    return is_split ? "Every setting that applies here needs a condition to be safe."
                    : "None of these settings could be timed here.";
  std::string answer = "The list was not shown to make a difference.";
  if (speedup->is_gain()) answer = "The list makes NCCL faster.";
  if (speedup->is_loss()) answer = "The list makes NCCL slower.";
  return fmt::format("{} Under the {}settings that apply here, NCCL is {} {}", answer,
                     is_split ? "safe " : "", describe_speedup(*speedup), describe_basis(result));
}

bool has_failed(const TuneCandidate& candidate) {
  return candidate.status == CandidateStatus::failed || candidate.status == CandidateStatus::wrong_results;
}

void add_steps(Document& document, const TuneRecord& record) {
  Table table{.caption = "Each stage's speedup is on top of the confirmed stages above it",
              .columns = {{"stage", "", kLeft}, {"outcome", "", kLeft}, {"speedup"}, {interval_title()}}};
  Bullets details;
  for (const TuneStep& step : record.steps) {
    table.rows.push_back({in_words(step.stage), in_words(step.status),
                          cell(step.speedup, [](const Speedup& own) { return format_speedup(own.factor); }),
                          cell(step.speedup, speedup_interval)});
    for (const TunedChange& change : step.changes)
      details.items.emplace_back(
          trim(fmt::format("{}: {}. {}", name_of(step.stage), change.what, change.condition)));
    if (step.stage == TuneStage::rules && record.rules_took_effect == true && !step.changes.empty())
      details.items.back() += " NCCL's log confirmed that each rule takes effect.";
    if (!step.remark.empty())
      details.items.push_back(fmt::format("{}: {}", name_of(step.stage), step.remark));
  }
  for (const TuneCandidate& candidate : record.candidates) {
    if (has_failed(candidate))
      details.items.push_back(fmt::format(
          "Avoid {}, which {}: {}", candidate.name,
          candidate.status == CandidateStatus::failed ? "failed" : "gave wrong results", candidate.remark));
  }
  document.add_filled(std::move(table));
  if (!details.items.empty()) document.add(std::move(details));
}

void add_tried(Document& document, const TuneRecord& record) {
  constexpr std::array<const char*, names_of(SettingEffect{}).size()> kPredicates{
      "changed what NCCL does", "changed nothing", "was not read", "is not NCCL's",
      "cannot be judged here",  "was not applied", "failed"};
  Bullets bullets;
  for (const TriedSetting& tried : record.tried) {
    bullets.items.push_back(fmt::format(
        "{} {}. {}", tried.setting, kPredicates.at(static_cast<std::size_t>(tried.effect)), tried.remark));
    if (tried.speedup)
      bullets.items.back() +=
          fmt::format(" With it alone, NCCL is {} times as fast ({}).", format_speedup(tried.speedup->factor),
                      speedup_interval(*tried.speedup));
  }
  document.add(std::move(bullets));
}

void add_tokens(Document& document, const Result& result) {
  const TuneRecord& record = *result.tune;
  Table table{.caption = fmt::format("{}: tokens/s before and after tuning", record.model.value_or("")),
              .columns = {{"batch"}, {"message"}}};
  table.add_column_group("ceiling for one request", {{"before"}, {"after"}});
  table.add_column_group("whole batch", {{"observed"}, {"expected"}, {"gain"}});
  for (const TokenGain& gain : record.tokens) {
    table.rows.push_back({fmt::format("{}", gain.batch), format_size(gain.message_bytes),
                          format_number(gain.ceiling_before_tok_s), format_number(gain.ceiling_after_tok_s),
                          cell(gain.observed_tok_s, format_number), cell(gain.expected_tok_s, format_number),
                          cell(gain.expected_tok_s, [&](double after) {
                            return format_change((after / gain.observed_tok_s.value_or(after)) - 1);
                          })});
  }
  if (table.rows.empty()) return;
  document.add_filled(std::move(table));
  std::string remark = "The ceiling counts only communication. ";
  if (!record.tokens.front().observed_tok_s) {
    remark += "Real throughput gains less: pass --observed-tok-s to estimate it. ";
  } else if (std::ranges::any_of(record.tokens, [](const TokenGain& gain) { return !gain.expected_tok_s; })) {
    remark += "There is no estimate if the ranks shared a GPU, or if the observed rate exceeds the ceiling. ";
  }
  document.add(Paragraph{
      remark + "The gain applies only if the engine calls NCCL. On NVLink, most use a custom all-reduce."});
}

void add_search_tables(Document& document, const TuneRecord& record) {
  Table rules{.columns = {{"collective", "", kLeft},
                          {"from", "bytes"},
                          {"to", "bytes"},
                          {"algorithm", "", kLeft},
                          {"protocol", "", kLeft},
                          {"channels"}},
              .folded_under = "The rules"};
  for (const TuneRule& rule : record.rules) {
    rules.rows.push_back({std::string(name_of(rule.collective)), fmt::format("{}", rule.from_bytes),
                          fmt::format("{}", rule.to_bytes), std::string(name_of(rule.algorithm)),
                          std::string(name_of(rule.protocol)),
                          rule.channels > 0 ? fmt::format("{}", rule.channels) : kUnknown});
  }
  Table candidates{.columns = {{"stage", "", kLeft},
                               {"candidate", "", kLeft},
                               {"result", "", kLeft},
                               {"remark", "", kLeft}},
                   .folded_under = "All candidates of the search"};
  for (const TuneCandidate& candidate : record.candidates) {
    candidates.rows.push_back(
        {in_words(candidate.stage), candidate.name, in_words(candidate.status), candidate.remark});
    if (has_failed(candidate)) candidates.mark_last_row_bad();
  }
  document.add_filled(std::move(rules));
  document.add_filled(std::move(candidates));
}

}  // namespace

void add_tune_section(Document& document, const Result& result, bool in_full) {
  const TuneRecord& record = result.tune.value();
  if (result.runs.empty()) return;
  const bool is_search = record.tried.empty();
  document.add(Paragraph{is_search ? summarize_search(result) : summarize_list(result)});
  if (record.job) add_step_gain(document, record);
  if (is_search) {
    add_steps(document, record);
  } else {
    add_tried(document, record);
  }
  for (const ConditionalGain& gain : record.conditional) {
    std::string text(trim(describe_conditional(gain, is_search)));
    if (gain.step_gain && record.job)
      text += fmt::format(" With it, the job {}.", describe_step_gain(*gain.step_gain, *record.job));
    document.add(Paragraph{std::move(text)});
  }
  add_gain_by_size(document, result);
  if (record.job) add_job_mix(document, record);
  add_tokens(document, result);
  if (in_full) add_search_tables(document, record);
  document.add(Paragraph{fmt::format("Each time is the median of {}, interleaved with the defaults.{}",
                                     counted(record.repeats, "fresh process"),
                                     is_search ? " No time from the search itself is reported." : "")});
}

}  // namespace commroof::report
