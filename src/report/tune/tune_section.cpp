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

std::string interval_title() { return format_percent(1 - kTuneAlpha) + " interval"; }

std::string describe_speedup(const Speedup& speedup) {
  return fmt::format("{} times as fast ({}: {})", format_speedup(speedup.factor), interval_title(),
                     format_interval(speedup));
}

std::string describe_subject(const Result& result) {
  const Run& run = result.runs.front();
  return fmt::format("{}{}", run.launch == Launch::graph ? "under graphs" : "with eager launches",
                     run.points.size() > 1 ? ", in the geometric mean over the sizes" : "");
}

std::string describe_assumptions(const TuneRecord& record) {
  return record.assumed.empty()
             ? ""
             : fmt::format(" This assumes {}, as you said.", join_in_prose(record.assumed));
}

std::string describe_conditional(const ConditionalGain& gain, bool is_search) {
  const std::string settings = join(gain.settings, " ");
  const std::string left_out =
      fmt::format("It is left out of {}the other figures, because it is safe only under a condition.",
                  is_search ? "nccl.env and of " : "");
  if (!gain.speedup) return fmt::format("{} could not be timed. {}", settings, gain.remark);
  if (!gain.speedup->is_gain())
    return fmt::format("{} is safe only under a condition, and showed no gain: with it, NCCL is {}.",
                       settings, describe_speedup(*gain.speedup));
  return fmt::format("{} would make NCCL a further {}. {} {} If that holds, tune again with --assume {}. {}",
                     settings, describe_speedup(*gain.speedup), left_out, gain.explanation,
                     join(gain.conditions, ","), gain.remark);
}

std::string summarize_search(const Result& result) {
  const TuneRecord& record = *result.tune;
  if (record.speedup)
    return fmt::format(
        "With no change to the application, {}NCCL is {} {}.{}",
        record.speedup->is_gain() ? "" : "only single sizes gain: ", describe_speedup(*record.speedup),
        describe_subject(result), describe_assumptions(record));
  const bool is_cut_short = std::ranges::find(record.candidates, CandidateStatus::untried,
                                              &TuneCandidate::status) != record.candidates.end();
  return fmt::format("Keep the defaults: no gain from a {}setting or a rule was confirmed.{}",
                     record.conditional.empty() ? "" : "safe ",
                     is_cut_short ? " Not all were tried, which a larger --budget would mend." : "");
}

std::string summarize_list(const Result& result) {
  const std::optional<Speedup>& speedup = result.tune->speedup;
  const bool is_split = !result.tune->conditional.empty();
  if (!speedup && !result.failures.empty()) return "The list failed.";
  if (!speedup)
    return is_split ? "Every setting of the list that applies here is safe only under a condition."
                    : "None of these settings could be timed here.";
  std::string verdict = "No difference was shown.";
  if (speedup->is_gain()) verdict = "The list helps.";
  if (speedup->is_loss()) verdict = "The list does harm.";
  return fmt::format("{} With the {}settings that could be applied, NCCL is {} {}.{}", verdict,
                     is_split ? "safe " : "", describe_speedup(*speedup), describe_subject(result),
                     describe_assumptions(*result.tune));
}

void add_steps(Document& document, const TuneRecord& record) {
  Table table{
      .caption = "Each on top of the confirmed ones above it",
      .columns = {{"gain from", "", kLeft}, {"outcome", "", kLeft}, {"speed-up"}, {interval_title()}}};
  Bullets details;
  for (const TuneStep& step : record.steps) {
    table.rows.push_back({in_words(step.stage), in_words(step.status),
                          cell(step.speedup, [](const Speedup& own) { return format_speedup(own.factor); }),
                          cell(step.speedup, [](const Speedup& own) { return format_interval(own); })});
    for (const TunedChange& change : step.changes)
      details.items.emplace_back(
          trim(fmt::format("{}: {}. {}", name_of(step.stage), change.what, change.condition)));
    if (step.stage == TuneStage::rules && record.rules_took_effect == true && !step.changes.empty())
      details.items.back() += " With the plugin loaded, NCCL's log showed each rule in effect.";
    if (!step.remark.empty())
      details.items.push_back(fmt::format("{}: {}", name_of(step.stage), step.remark));
  }
  for (const TuneCandidate& candidate : record.candidates) {
    if (candidate.status == CandidateStatus::failed || candidate.status == CandidateStatus::wrong_results)
      details.items.push_back(fmt::format(
          "Avoid {}, which {}. {}", candidate.name,
          candidate.status == CandidateStatus::failed ? "failed" : "gave wrong results", candidate.remark));
  }
  document.add_filled(std::move(table));
  if (!details.items.empty()) document.add(std::move(details));
}

void add_tried(Document& document, const TuneRecord& record) {
  Bullets verdicts;
  for (const TriedSetting& tried : record.tried) {
    const std::string alone =
        tried.speedup ? fmt::format(" Alone: {} times as fast ({}).", format_speedup(tried.speedup->factor),
                                    format_interval(*tried.speedup))
                      : "";
    verdicts.items.push_back(
        fmt::format("{}: {}. {}{}", tried.setting, in_words(tried.effect), tried.remark, alone));
  }
  document.add(std::move(verdicts));
}

void add_tokens(Document& document, const Result& result) {
  const TuneRecord& record = *result.tune;
  Table table{
      .caption = fmt::format("{}, in tokens/s. The ceiling is for one request, from communication alone",
                             record.model.value_or("")),
      .columns = {{"batch"},
                  {"message"},
                  long_title("ceiling", "before"),
                  long_title("ceiling", "after"),
                  {"observed"},
                  {"expected"},
                  {"gain"}}};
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
  const TokenGain& first = record.tokens.front();
  std::string remark = "A whole token gains less, and --observed-tok-s gives that figure.";
  if (first.observed_tok_s)
    remark =
        "Nothing is expected from ranks that shared a GPU, or for an engine that is faster than its "
        "all-reduces alone would be.";
  if (std::ranges::all_of(record.tokens,
                          [](const TokenGain& gain) { return gain.expected_tok_s.has_value(); }))
    remark.clear();
  document.add(Paragraph{std::string(
      trim(remark + " It holds only if the engine calls NCCL: on NVLink, most run their own kernel."))});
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
  Table candidates{.columns = {{"of", "", kLeft},
                               {"candidate", "", kLeft},
                               {"in the search", "", kLeft},
                               {"remark", "", kLeft}},
                   .folded_under = "Everything that was tried"};
  for (const TuneCandidate& candidate : record.candidates)
    candidates.rows.push_back(
        {in_words(candidate.stage), candidate.name, in_words(candidate.status), candidate.remark});
  document.add_filled(std::move(rules));
  document.add_filled(std::move(candidates));
}

}  // namespace

std::string format_speedup(double factor) { return fmt::format("{:.2f}", factor); }

std::string format_interval(const Speedup& speedup) {
  return fmt::format("{} to {}", format_speedup(speedup.low), format_speedup(speedup.high));
}

void add_tune_section(Document& document, const Result& result, bool in_full) {
  const TuneRecord& record = result.tune.value();
  if (result.runs.empty()) return;
  const bool is_search = record.tried.empty();
  document.add(Paragraph{is_search ? summarize_search(result) : summarize_list(result)});
  if (is_search) add_steps(document, record);
  if (!is_search) add_tried(document, record);
  for (const ConditionalGain& gain : record.conditional)
    document.add(Paragraph{std::string(trim(describe_conditional(gain, is_search)))});
  add_gain_by_size(document, result);
  add_tokens(document, result);
  if (in_full) add_search_tables(document, record);
  document.add(Paragraph{fmt::format("Each time is the median of {}, in turn with the defaults'{}.",
                                     counted(static_cast<std::uint64_t>(record.repeats), "fresh process"),
                                     is_search ? ", and none of them took part in the search" : "")});
}

}  // namespace commroof::report
