#include "readers/parsed_file.hpp"

#include <algorithm>

#include "catalogue/signature.hpp"
#include "util/rank_list.hpp"
#include "util/regex.hpp"
#include "util/secrets.hpp"

namespace commroof::readers {

void ParsedFile::require_room(std::size_t count, std::size_t max_count, const char* what,
                              std::optional<std::int64_t> line) const {
  if (count >= max_count)
    refuse_input({name, line}, "a file may hold at most {} {}. Split it.", max_count, what);
}

RunDraft& ParsedFile::add_draft(Tool tool, std::optional<std::int64_t> line) {
  require_room(drafts.size(), kMaxRunsPerFile, "runs", line);
  return drafts.emplace_back(
      RunDraft{.run = {.complete = true, .tool = std::string(name_of(tool)), .source = Source{name, line}}});
}

void ParsedFile::add_point(RunDraft& draft, Point point) {
  require_room(points_++, kMaxPointsPerFile, "points", point.line);
  draft.run.points.push_back(std::move(point));
}

void ParsedFile::add_serving_point(ServingRun run, ServingPoint point) {
  require_room(serving_points_++, kMaxServingResultsPerFile, "serving results", point.line);
  const auto identity = [](const ServingRun& of) { return std::tie(of.model, of.backend, of.url, of.tool); };
  run.source = Source{name, point.line};
  if (result.serving.empty() || identity(result.serving.back()) != identity(run))
    result.serving.push_back(std::move(run));
  result.serving.back().points.push_back(std::move(point));
}

void ParsedFile::note_unread(std::optional<std::int64_t> line, std::string_view problem) {
  constexpr std::size_t kMaxUnreadNotes = 20;
  if (line && problem == last_.problem) {
    std::string& text = result.notes.at(last_.note).text;
    text.resize(last_.length);
    text +=
        fmt::format(" The same applies to {}, up to line {}.", counted(++last_.repeats, "more line"), *line);
    return;
  }
  if (++unread_notes_ <= kMaxUnreadNotes) {
    result.notes.emplace_back(NoteId::unread_input,
                              fmt::format("{}: {}", describe_source({name, line}), hide_secrets(problem)));
    last_ = {std::string(problem), result.notes.size() - 1, result.notes.back().text.size()};
    return;
  }
  if (unread_notes_ == kMaxUnreadNotes + 1) {
    overflow_note_ = result.notes.size();
    result.notes.emplace_back(NoteId::unread_input, "");
  }
  result.notes.at(overflow_note_).text = fmt::format("{}: commroof also left out {} of this file.", name,
                                                     counted(unread_notes_ - kMaxUnreadNotes, "more part"));
}

bool ParsedFile::has_job_evidence() const {
  const auto is_more_than_context = [](const LogMessage& message) {
    const catalogue::Signature* const row = catalogue::first_signature(message.signatures);
    return row != nullptr && row->role != catalogue::Role::context;
  };
  return has_progress(result) || std::ranges::any_of(result.job_logs, [&](const JobLog& log) {
           return std::ranges::any_of(log.context, is_more_than_context);
         });
}

void ParsedFile::add_link_figure(LinkTest& test, LinkFigure figure) {
  require_room(points_++, kMaxPointsPerFile, "points", figure.line);
  test.figures.push_back(figure);
}

bool ParsedFile::has_benchmark() const {
  return !result.serving.empty() || !result.link_tests.empty() ||
         std::ranges::any_of(drafts,
                             [](const RunDraft& draft) { return tool_of(draft.run) != Tool::debug_log; });
}

Quote ParsedFile::quote(const InputLine& line) const { return quote_of({name, line.number}, line.text); }

Quote quote_of(Source source, std::string_view text) {
  constexpr std::size_t kMaxQuoteLength = 300;
  std::string shown = hide_secrets(trim(text));
  if (shown.size() > kMaxQuoteLength) shown = printable(shown.substr(0, kMaxQuoteLength)) + "…";
  return {std::move(source), std::move(shown)};
}

void add_setting(Run& run, Setting setting) {
  if (is_recordable({setting.name, setting.value}) && find_setting(run, setting.name) == nullptr)
    run.settings.push_back(std::move(setting));
}

std::optional<int> as_rank_count(std::int64_t count) {
  return count > 0 && count <= kMaxRanks ? std::optional(static_cast<int>(count)) : std::nullopt;
}

std::optional<int> parse_ranks(std::string_view text) {
  return as_rank_count(parse_integer(text).value_or(0));
}

std::optional<double> parse_figure(std::string_view text) {
  const auto figure = parse_real(text);
  return figure >= 0 && figure <= 1e15 && !text.starts_with('-') ? figure : std::nullopt;
}

std::optional<Bytes> parse_bytes(std::string_view text) {
  const auto bytes = parse_integer(text);
  return bytes && parse_figure(text) ? std::optional(static_cast<Bytes>(*bytes)) : std::nullopt;
}

std::string with_decimal_points(std::string_view text) {
  static const Regex kDecimalComma(R"((\d),(\d\d?\b))");
  return contains(text, ",") ? kDecimalComma.replace_all(std::string(text), R"(\1.\2)") : std::string(text);
}

std::string_view without_cut_word(const InputLine& line) {
  return line.unfinished ? line.text.substr(0, line.text.find_last_of(" \t") + 1) : line.text;
}

bool has_two_decimals(std::string_view number) {
  return number.size() > 3 && number[number.size() - 3] == '.';
}

}  // namespace commroof::readers
