#include "readers/reading.hpp"

#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/regex.hpp"
#include "util/secrets.hpp"
#include "util/text.hpp"

namespace commroof::readers {

Draft& Reading::add_draft(std::string_view tool, std::optional<std::int64_t> line) {
  if (drafts.size() == kMaxRunsPerFile) {
    throw InputError(fmt::format("{}: a file may hold at most {} runs. Split it.",
                                 describe_source({file, line}), kMaxRunsPerFile));
  }
  return drafts.emplace_back(
      Draft{.run = {.complete = true, .tool = std::string(tool), .source = Source{file, line}}});
}

void Reading::add_point(Draft& draft, Point point) {
  if (++points_ > kMaxPointsPerFile) {
    throw InputError(fmt::format("{}: a file may hold at most {} points. Split it.",
                                 describe_source({file, point.line}), kMaxPointsPerFile));
  }
  draft.run.points.push_back(std::move(point));
}

void Reading::add_serving_point(ServingRun run, ServingPoint point) {
  if (++serving_points_ > kMaxServingResultsPerFile) {
    throw InputError(fmt::format("{}: a file may hold at most {} serving results. Split it.",
                                 describe_source({file, point.line}), kMaxServingResultsPerFile));
  }
  const auto identity = [](const ServingRun& of) { return std::tie(of.model, of.backend, of.url, of.tool); };
  run.source = Source{file, point.line};
  if (rest.serving.empty() || identity(rest.serving.back()) != identity(run))
    rest.serving.push_back(std::move(run));
  rest.serving.back().points.push_back(std::move(point));
}

void Reading::complain(std::optional<std::int64_t> line, std::string_view problem) {
  constexpr std::size_t kMaxComplaints = 20;
  if (line && problem == last_.problem) {
    std::string& text = rest.notes.at(last_.note).text;
    text.resize(last_.length);
    text += fmt::format(" The same holds for {} more, up to line {}.", ++last_.repeats, *line);
    return;
  }
  if (++complaints_ <= kMaxComplaints) {
    rest.notes.push_back(
        {NoteId::unread_input, fmt::format("{}: {}", describe_source({file, line}), hide_secrets(problem))});
    last_ = {std::string(problem), rest.notes.size() - 1, rest.notes.back().text.size()};
    return;
  }
  if (complaints_ == kMaxComplaints + 1) rest.notes.push_back({NoteId::unread_input, ""});
  rest.notes.back().text = fmt::format("{}: and {} more like these.", file, complaints_ - kMaxComplaints);
}

bool Reading::has_topology() const {
  return !topology.gpus.empty() || !topology.nics.empty() || topology.source.line;
}

bool Reading::has_measurements() const { return !drafts.empty() || rest.created_by || !rest.serving.empty(); }

Quote quote_of(const std::string& file, std::int64_t line, std::string_view text) {
  constexpr std::size_t kLongestQuote = 300;
  std::string shown = hide_secrets(trim(text));
  if (shown.size() > kLongestQuote) shown = printable(shown.substr(0, kLongestQuote)) + "…";
  return {{file, line}, std::move(shown)};
}

void add_setting(Run& run, Setting setting) {
  if (is_recordable({setting.name, setting.value}) && find_setting(run, setting.name) == nullptr) {
    run.settings.push_back(std::move(setting));
  }
}

std::optional<int> parse_ranks(std::string_view text) {
  const auto count = parse_count(text);
  return count > 0 && count <= 1'000'000 ? count : std::nullopt;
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

std::string_view trusted_text(const Line& line) {
  return line.unfinished ? line.text.substr(0, line.text.find_last_of(" \t") + 1) : line.text;
}

bool has_two_decimals(std::string_view number) {
  return number.size() > 3 && number[number.size() - 3] == '.';
}

}  // namespace commroof::readers
