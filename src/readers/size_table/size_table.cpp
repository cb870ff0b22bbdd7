// Plain tables of sizes with their busbw or their time, as Markdown reports and PyTorch scripts print them.

#include <algorithm>
#include <filesystem>
#include <map>

#include "readers/formats.hpp"
#include "readers/input/line_prefix.hpp"
#include "readers/size_table/columns.hpp"
#include "util/files.hpp"
#include "util/regex.hpp"

namespace commroof::readers {
namespace {

using ColumnKind = TableColumn::Kind;

// Titles hold no figures, which keeps out the many lines of a training log that name a size and a time.
constexpr const char* kSizeTableHeader =
    R"((?i)(size|payload|bytes|message)(\D|\d\d?[^\d.])*)"
    R"((bus[ _]?b|alg[a-z]*[ _]?b|time[^a-z]|time$|duration|latency|[(\[][^(\[]{1,2}s[)\]])(\D|\d\d?([^\d.]|$))*$)";
constexpr const char* kSizeTableCaption =
    R"((?i)(^\s*#+ |Performance of |bandwidth of |python|torchrun).*(all.?reduce|all.?gather|reduce.?scatter|all.?to.?all|broadcast))";

/// The columns of one curve. A table can have several side by side.
struct TableSeries {
  std::map<ColumnKind, std::size_t> columns{};
  RunDraft* draft = nullptr;
};

struct SizeTable {
  std::int64_t line = 0;
  char separator = ' ';
  LinePrefix prefix{};
  std::vector<TableColumn> columns{};
  std::map<std::string, TableSeries> series{};
  Strings identity{};  ///< The collective, ranks and nodes of the rows so far.
  Bytes last_size = 0;
  std::vector<std::int64_t> bad_rows{};
  std::size_t good_rows = 0;

  [[nodiscard]] std::optional<std::size_t> column_of(ColumnKind kind) const {
    const auto found = std::ranges::find(columns, kind, &TableColumn::kind);
    return found == columns.end() ? std::nullopt
                                  : std::optional(static_cast<std::size_t>(found - columns.begin()));
  }
};

/// Titles hold single spaces, so only a wider gap parts them, unless there is none.
Strings table_titles(std::string_view line, char separator) {
  static const Regex kGap(R"(\s{2,}|\t)");
  if (separator != ' ') return table_cells(line, separator);
  static const Regex kSingleGap(R"( ([^(\[]))");
  const std::string text(trim(line.substr(std::min(line.find_first_not_of("# "), line.size()))));
  return table_cells(
      kGap.matches(text) ? kGap.replace_all(text, "|") : kSingleGap.replace_all(text, R"(|\1)"), '|');
}

std::optional<SizeTable> table_under(std::string_view header) {
  static const Regex kPrefix(R"(^(.*\S:|\s*>+)\s)");
  // These are the headers of nccl-tests and of the OSU tests, and lines of HTML.
  static const Regex kOtherFormat(R"(\b(count|res)\b|#wrong|# Size +(Avg|Overall|Latency)|</t)");
  constexpr std::size_t kMaxHeaderLength = 1000;
  if (header.size() > kMaxHeaderLength || kOtherFormat.matches(header)) return std::nullopt;
  SizeTable table;
  if (const auto prefix =
          kPrefix.search(header.substr(0, std::min(header.find('|'), lowercase(header).find("size"))))) {
    table.prefix = LinePrefix((*prefix)[0]);
    header = text_after(header, (*prefix)[0]);
  }
  for (const char separator : {',', ';', '|'})
    table.separator = contains(header, {&separator, 1}) ? separator : table.separator;
  for (const std::string& title : table_titles(header, table.separator))
    table.columns.push_back(column_titled(title));
  const auto count = [&](ColumnKind kind) {
    return std::ranges::count(table.columns, kind, &TableColumn::kind);
  };
  if (count(ColumnKind::size) != 1) return std::nullopt;
  // Where only the times repeat beside one bandwidth, they are percentiles of one curve.
  const bool has_several =
      count(ColumnKind::busbw) > 1 || count(ColumnKind::algbw) > 1 ||
      (count(ColumnKind::time) > 1 && count(ColumnKind::busbw) + count(ColumnKind::algbw) == 0);
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const TableColumn& column = table.columns[i];
    if (column.kind == ColumnKind::time || column.kind == ColumnKind::algbw ||
        column.kind == ColumnKind::busbw)
      table.series[has_several ? column.series : ""].columns.emplace(column.kind, i);
  }
  return table.series.empty() ? std::nullopt : std::optional(std::move(table));
}

/// Gives nothing unless the cells say how fast the size was. A time of 0 is worked out later from busbw.
std::optional<Point> point_of_series(const SizeTable& table, const TableSeries& series, const Strings& cells,
                                     Bytes bytes) {
  const auto read = [&](ColumnKind kind, auto parse) -> std::optional<double> {
    const auto place = series.columns.find(kind);
    return place == series.columns.end() ? std::nullopt
                                         : parse(cells[place->second], table.columns[place->second]);
  };
  const auto time_us = read(ColumnKind::time, microseconds_in_cell);
  const auto algbw_gbs = read(ColumnKind::algbw, gbs_in_cell);
  Point point{
      .bytes = bytes, .time_us = time_us.value_or(0), .busbw_gbs = read(ColumnKind::busbw, gbs_in_cell)};
  if (!(time_us > 0) && algbw_gbs > 0) point.time_us = static_cast<double>(bytes) / *algbw_gbs / 1e3;
  point.algbw_gbs = algbw_gbs.value_or(bandwidth_gbs(bytes, point.time_us));
  return point.time_us > 0 || (point.busbw_gbs > 0 && series.columns.size() == 1) ? std::optional(point)
                                                                                  : std::nullopt;
}

class SizeTableReader final : public LineReader {
 public:
  using LineReader::LineReader;

  [[nodiscard]] Strings patterns() const override { return {kSizeTableHeader, kSizeTableCaption}; }
  [[nodiscard]] bool wants_every_line() const override { return table_.has_value(); }

  bool read_line(const InputLine& line) override {
    static const Regex kHeader(kSizeTableHeader);
    static const Regex kCaption(kSizeTableCaption);
    if (table_ && read_row(line)) return true;
    finish();
    if (kHeader.matches(line.text)) table_ = table_under(line.text);
    if (table_ && !is_about_collectives(line.text)) table_.reset();
    if (table_) {
      table_->line = line.number;
    } else if (kCaption.matches(line.text)) {
      read_caption(line.text);
    }
    return table_.has_value();
  }

  void finish() override {
    if (table_ && table_->good_rows > 0) {
      for (const std::int64_t line : table_->bad_rows)
        file_.note_unread(line, "this row was left out, because its size or its figures cannot be read.");
    }
    table_.reset();
  }

 private:
  void read_caption(std::string_view text) {
    static const Regex kRanks(R"((?:on|over) (\d+) (?:devices|ranks))");
    std::string words(text);
    std::ranges::replace(words, '/', ' ');
    mentioned_ = collective_in_name(words);
    const auto ranks = kRanks.search(text);
    ranks_ = ranks ? parse_ranks((*ranks)[1]) : std::nullopt;
  }

  /// Sizes and times alone could be those of anything. commroof's own Markdown lies beside its HTML, and
  /// repeats figures that were read elsewhere.
  [[nodiscard]] bool is_about_collectives(std::string_view header) const {
    const std::filesystem::path path(file_.name);
    if (path.extension() == ".md" && file_exists(std::filesystem::path(path).replace_extension(".html")))
      return false;
    return mentioned_ || collective_in_name(file_.name) || table_->column_of(ColumnKind::busbw) ||
           table_->column_of(ColumnKind::algbw) || table_->column_of(ColumnKind::collective) ||
           contains(lowercase(header), "message");
  }

  bool read_units(const Strings& cells) {
    if (table_->good_rows > 0 || cells.size() != table_->columns.size() ||
        !std::ranges::all_of(cells, [](const std::string& cell) { return cell.starts_with('('); }))
      return false;
    for (std::size_t i = 0; i < cells.size(); ++i) table_->columns[i].unit = column_titled(cells[i]).unit;
    return true;
  }

  bool read_row(const InputLine& line) {
    SizeTable& table = *table_;
    std::string_view text = trim(table.prefix.strip(line.text));
    if (text.find_first_not_of("|-:=+# ") == std::string_view::npos) return true;
    const Strings cells = table_cells(text.starts_with("#  ") ? text.substr(1) : text, table.separator);
    if (read_units(cells)) return true;
    const std::size_t size_column = table.column_of(ColumnKind::size).value();
    const auto bytes = size_column < cells.size()
                           ? size_in_cell(cells[size_column], table.columns[size_column])
                           : std::nullopt;
    if (!bytes && !text.starts_with('|')) return false;
    const bool may_be_cut = line.unfinished && is_digit(text.back()) && !has_two_decimals(cells.back());
    if (!bytes || cells.size() != table.columns.size() || may_be_cut ||
        !add_points(cells, *bytes, line.number))
      table.bad_rows.push_back(line.number);
    return true;
  }

  /// Returns false if some series lacks its figures.
  bool add_points(const Strings& cells, Bytes bytes, std::int64_t line) {
    SizeTable& table = *table_;
    Strings identity;
    for (const ColumnKind kind : {ColumnKind::collective, ColumnKind::ranks, ColumnKind::nodes}) {
      const auto column = table.column_of(kind);
      identity.push_back(column ? cells[*column] : "");
    }
    const bool is_first_row = table.good_rows == 0;
    const bool is_another_run = identity != table.identity || bytes <= table.last_size;
    table.identity = identity;
    table.last_size = bytes;
    bool is_whole = true;
    for (auto& [name, series] : table.series) {
      auto point = point_of_series(table, series, cells, bytes);
      is_whole = is_whole && point.has_value();
      if (is_another_run) series.draft = earlier_run(name, bytes);
      if (!point) continue;
      if (series.draft == nullptr) series.draft = &begin_run(name, is_first_row ? table.line : line);
      point->line = line;
      file_.add_point(*series.draft, std::move(*point));
      ++table.good_rows;
    }
    return is_whole;
  }

  RunDraft*& run_of(const std::string& series) { return runs_[{table_->line, series, table_->identity}]; }

  /// A table that goes through several collectives for each size comes back to each of its runs.
  RunDraft* earlier_run(const std::string& series, Bytes bytes) {
    RunDraft* const draft = run_of(series);
    return draft != nullptr && draft->run.points.back().bytes < bytes ? draft : nullptr;
  }

  RunDraft& begin_run(const std::string& series, std::int64_t line) {
    const Strings& identity = table_->identity;
    RunDraft& draft = file_.add_draft(Tool::table, line);
    draft.mentioned = mentioned_;
    draft.listed_ranks = ranks_;
    file_.commands.apply_to(draft, table_->line);
    draft.run.collective = find_collective(identity[0]);
    draft.run.ranks = parse_ranks(identity[1]);
    draft.run.nodes = parse_ranks(identity[2]);
    if (!series.empty()) set_label(draft.run, {"column", series});
    return *(run_of(series) = &draft);
  }

  std::optional<SizeTable> table_;
  std::optional<Collective> mentioned_;
  std::optional<int> ranks_;
  std::map<std::tuple<std::int64_t, std::string, Strings>, RunDraft*> runs_;
};

}  // namespace

std::unique_ptr<LineReader> make_size_table_reader(ParsedFile& file) {
  return std::make_unique<SizeTableReader>(file);
}

}  // namespace commroof::readers
