#include "readers/nccl_tests/table_parser.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "util/regex.hpp"

namespace commroof::readers {
namespace {

void merge_hints(ColumnHints& known, const ColumnHints& row) {
  if (!known.has_root) known = row;
  if (!known.checked_in_place) known.checked_in_place = row.checked_in_place;
  if (!known.shares) known.shares = row.shares;
}

}  // namespace

TableParser::TableParser(ParsedFile& file, std::int64_t line)
    : file_(file),
      common_{.run = {.complete = true,
                      .tool = std::string(name_of(Tool::nccl_tests)),
                      .source = Source{file.name, line}}} {}

void TableParser::reach(Stage stage) {
  if (stage != Stage::rows) close_row();
  devices_are_final_ = devices_are_final_ || stage >= Stage::columns;
  stage_ = std::max(stage_, stage);
}

void TableParser::read_configuration(std::string_view text) {
  static const Regex kSizes(R"(maxBytes (\d+) step: (\d+)\((factor|bytes)\))");
  static const Regex kProcess(R"(nThreads?:? (\d+) nGpus:? (\d+) )");
  static const Regex kGraph(R"(graph: ?[1-9])");
  static const Regex kKernel(R"(kernel num: (\d+))");
  if (const auto sizes = kSizes.search(text)) {
    largest_size_ = parse_bytes((*sizes)[1]);
    step_ = parse_bytes((*sizes)[2]).value_or(0);
    step_multiplies_ = (*sizes)[3] == "factor";
  }
  if (const auto process = kProcess.search(text)) {
    common_.run.gpus_per_thread = parse_ranks((*process)[2]);
    common_.ranks_per_process =
        std::int64_t{parse_ranks((*process)[1]).value_or(0)} * common_.run.gpus_per_thread.value_or(0);
  }
  if (kGraph.matches(text)) common_.run.launch = Launch::graph;
  if (const auto kernel = kKernel.search(text)) {
    common_.run.tool = name_of(Tool::mscclpp_test);
    common_.run.library.name = name_of(LibraryFamily::mscclpp);
    set_label(common_.run, {"kernel", std::string((*kernel)[1])});
  }
}

void TableParser::read_device(Device device, int group) {
  constexpr std::size_t kMaxDevices = 200'000;
  if (groups_.size() == kMaxDevices) return;
  common_.run.devices.push_back(std::move(device));
  groups_.push_back(group);
}

void TableParser::read_footer(const Quote& quote) {
  has_footer_ = true;
  if (contains(quote.text, "FAILED")) add_clue(common_.run.clues, {Clue::Kind::failed_checks, quote});
  if (quote.text.ends_with("OK")) add_clue(common_.run.clues, {Clue::Kind::passed_checks, quote});
}

void TableParser::set_layout(const TableLayout& layout) {
  layout_ = layout;
  if (layout.enqueue_time) set_label(common_.run, {std::string(kTimeLabel), "host enqueue"});
}

void TableParser::start_row(TableRow row) {
  close_row();
  reach(Stage::rows);
  open_row_ = std::move(row);
  if (open_row_->is_full(layout_)) close_row();
}

bool TableParser::extend_row(const InputLine& line, bool interrupted) {
  if (!open_row_ || !open_row_->extend(line, interrupted)) return false;
  if (open_row_->is_full(layout_)) close_row();
  return true;
}

void TableParser::close_row() {
  if (!open_row_) return;
  const TableRow row = *std::exchange(open_row_, std::nullopt);
  const TableRow::Content content = row.read(layout_);
  cut_row_ = content.problem ? std::optional(row.line_number) : std::nullopt;
  if (content.problem) {
    file_.note_unread(row.line_number,
                      fmt::format("{} row was left out, because {}.",
                                  content.points.empty() ? "this" : "half of this", *content.problem));
  }
  if (content.points.empty()) return;
  RunDraft& draft = draft_for(row.type, content, row.line_number);
  merge_hints(draft.columns, content.hints);
  for (const Point& point : content.points) file_.add_point(draft, point);
}

void TableParser::add_point(Point point) {
  reach(Stage::rows);
  RunDraft& draft = draft_for(std::nullopt, {}, point.line);
  file_.add_point(draft, std::move(point));
}

/// Sizes only ascend, except with -N under the header. The ratio of busbw to algbw is the same in every row
/// of a sweep, because it follows from the rank count.
bool TableParser::begins_another_sweep(const Run& last, const Point& point, bool is_same_kind) const {
  constexpr double kPreciseGbs = 4;
  constexpr double kRounding = 0.015;
  const Point& above = last.points.back();
  const bool has_header = (largest_size_ || !common_.run.devices.empty()) && !first_excerpt_;
  if (has_header && !is_interrupted_) return false;
  if (point.bytes < above.bytes || (point.bytes == above.bytes && point.bytes > 0 && is_interrupted_))
    return is_same_kind || is_interrupted_;
  if (std::min(point.algbw_gbs, above.algbw_gbs) < kPreciseGbs || !point.busbw_gbs || !above.busbw_gbs)
    return false;
  return std::abs((*point.busbw_gbs / point.algbw_gbs) - (*above.busbw_gbs / above.algbw_gbs)) > kRounding;
}

RunDraft& TableParser::draft_for(const std::optional<std::string>& type, const TableRow::Content& content,
                                 std::optional<std::int64_t> line) {
  const Run* const last = drafts_.empty() ? nullptr : &drafts_.back()->run;
  const bool is_same_kind = last != nullptr && last->datatype == type &&
                            last->reduction == content.reduction && last->root == content.root;
  const bool is_excerpt = last != nullptr && !last->points.empty() && !content.points.empty() &&
                          begins_another_sweep(*last, content.points.front(), is_same_kind);
  is_interrupted_ = false;
  if (is_excerpt && !first_excerpt_) first_excerpt_ = drafts_.size();
  if (!is_same_kind || is_excerpt) {
    Run& run = drafts_
                   .emplace_back(
                       &file_.add_draft(Tool::nccl_tests, last == nullptr ? common_.run.source->line : line))
                   ->run;
    run.datatype = type;
    run.reduction = content.reduction;
    run.root = content.root;
  }
  return *drafts_.back();
}

/// With NCCL_TESTS_SPLIT the table is that of rank 0's group. Separate copies each number their ranks from 0.
void TableParser::count_listed_ranks() {
  std::vector<Device>& devices = common_.run.devices;
  if (!devices_are_final_) devices.clear();
  std::vector<Device> own;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (groups_[i] == groups_.front()) own.push_back(devices[i]);
  }
  if (own.empty()) return;
  const bool split = own.size() < devices.size();
  const int highest_rank = std::ranges::max(own, {}, &Device::rank).rank;
  common_.listed_ranks = split ? static_cast<int>(own.size()) : highest_rank + 1;
  if (split) set_label(common_.run, {"split", fmt::format("{} ranks in all", devices.size())});
  devices = std::move(own);
}

/// People trim footers, so a missing one counts only if the sweep had not reached its last size.
void TableParser::check_completeness(RunDraft& last) {
  Run& run = last.run;
  std::optional<std::string> sign;
  std::optional<std::int64_t> line = run.points.empty() ? run.source->line : run.points.back().line;
  if (cut_row_ && !has_footer_) {
    sign = "the last row is incomplete";
    line = cut_row_;
  } else if (run.points.empty() && !has_footer_) {
    sign = run.labels.empty()
               ? "the run has no rows"
               : fmt::format("the run with {}={} has no rows", run.labels[0].key, run.labels[0].value);
  } else if (!has_footer_ && largest_size_ && !run.points.empty()) {
    const auto size = static_cast<double>(run.points.back().bytes);
    const auto step = static_cast<double>(step_);
    if ((step_multiplies_ ? size * step : size + step) <= static_cast<double>(*largest_size_) && step_ > 0) {
      sign = fmt::format("the rows stop at {} of {}", format_size(run.points.back().bytes),
                         format_size(*largest_size_));
    }
  }
  if (sign) add_clue(run.clues, {Clue::Kind::cut_short, {{file_.name, line}, *sign}});
  run.complete = !sign && !has_failed();
}

void TableParser::finish(const std::shared_ptr<const DebugFacts>& earlier) {
  close_row();
  count_listed_ranks();
  if (earlier) common_.debug.push_back(earlier);
  common_.debug.push_back(debug_);
  if (drafts_.empty()) draft_for(std::nullopt, {}, std::nullopt);
  // Every run gets a copy of the device list.
  constexpr std::size_t kMaxDeviceCopies = 2'000'000;
  if (drafts_.size() * common_.run.devices.size() > kMaxDeviceCopies) common_.run.devices.clear();
  for (std::size_t i = 0; i < drafts_.size(); ++i) {
    RunDraft* const draft = drafts_[i];
    if (i == first_excerpt_) {
      const Run& header = common_.run;
      common_ = {
          .run = {.complete = true, .tool = header.tool, .labels = header.labels, .clues = header.clues}};
      largest_size_.reset();
    }
    RunDraft own = std::exchange(*draft, common_);
    draft->columns = own.columns;
    draft->run.source = own.run.source;
    draft->run.datatype = own.run.datatype;
    draft->run.reduction = own.run.reduction;
    draft->run.root = own.run.root;
    draft->run.points = std::move(own.run.points);
    if (draft != drafts_.back())
      std::erase_if(draft->run.clues, [](const Clue& clue) { return clue.kind == Clue::Kind::failure; });
  }
  check_completeness(*drafts_.back());
}

}  // namespace commroof::readers
