// The tables of the OSU Micro-Benchmarks.

#include "readers/formats.hpp"
#include "readers/input/line_prefix.hpp"
#include "util/regex.hpp"

namespace commroof::readers {
namespace {

class OsuReader final : public LineReader {
 public:
  using LineReader::LineReader;

  [[nodiscard]] Strings patterns() const override { return {"OSU ", "# Size"}; }
  [[nodiscard]] bool wants_every_line() const override { return draft_ != nullptr; }

  bool read_line(const InputLine& line) override {
    if (contains(line.text, "OSU ") && read_title(line)) return true;
    if (draft_ != nullptr && (read_datatype(line) || read_header(line) || read_row(line))) return true;
    if (draft_ != nullptr || is_other_test_ || !contains(line.text, "# Size") ||
        !contains(line.text, "Latency(us)"))
      return false;
    file_.note_unread(line.number, "this OSU table was left out, because no title names its collective.");
    return true;
  }

  void finish() override {
    close();
    if (other_tables_ == 0) return;
    file_.note_unread(
        first_other_table_,
        fmt::format(
            "commroof left out {}, starting here, because it reads only tests of collectives that it knows.",
            counted(other_tables_, "OSU table")));
  }

 private:
  bool read_title(const InputLine& line) {
    static const Regex kTitle(
        R"(OSU (MPI|NCCL|RCCL|XCCL)\S* (Non-blocking |Persistent )?(.*?)( Personalized Exchange)?( Latency)? Test)");
    const auto title = kTitle.search(line.text);
    if (!title) return false;
    close();
    const auto collective = find_collective((*title)[3]);
    is_other_test_ = !collective;
    if (!collective) {
      if (other_tables_++ == 0) first_other_table_ = line.number;
      return true;
    }
    draft_ = &file_.add_draft(Tool::osu, line.number);
    file_.commands.apply_to(*draft_, line.number);
    draft_->run.collective = collective;
    draft_->run.library.name = (*title)[1];
    draft_->sizes_are_per_rank = is_shared_out(*collective) && collective != Collective::reduce_scatter;
    if (draft_->sizes_are_per_rank)
      set_label(draft_->run, {std::string(kSizeLabel), std::string(kSizePerRank)});
    // A non-blocking test also times a computation; its third figure is the communication alone.
    time_column_ = (*title)[2].starts_with("Non") ? 3 : 1;
    if (!(*title)[2].empty()) set_label(draft_->run, {"call", lowercase(trim((*title)[2]))});
    return true;
  }

  /// With `-T all`, one title has a table for each type.
  bool read_datatype(const InputLine& line) {
    static const Regex kDatatype(R"(# Datatype: MPI_(\w+))");
    const auto type = contains(line.text, "Datatype") ? kDatatype.search(line.text) : std::nullopt;
    if (!type) return false;
    if (!draft_->run.points.empty()) {
      RunDraft next = *draft_;
      close();
      next.run.points.clear();
      next.run.clues.clear();
      next.run.source = {file_.name, line.number};
      draft_ = &(file_.add_draft(Tool::osu, std::nullopt) = std::move(next));
    }
    draft_->run.datatype = lowercase((*type)[1]);
    return true;
  }

  bool read_header(const InputLine& line) {
    static const Regex kHeader(R"(#?\s*Size\s+(Avg|Overall|Latency))");
    const auto header = prefix_ ? std::nullopt : kHeader.search(line.text);
    if (!header) return false;
    const std::string_view before = text_before(line.text, (*header)[0]);
    prefix_.emplace(before);
    if (time_column_ > 1 && contains(line.text, "Coll. Init")) time_column_ = 6;
    return true;
  }

  bool read_row(const InputLine& line) {
    if (!prefix_) return false;
    const std::string row = with_decimal_points(prefix_->strip(line.text));
    const auto cells = split_words(row);
    const auto size = cells.empty() ? std::nullopt : parse_bytes(cells[0]);
    if (!size) {
      if (contains(line.text, "Signal: "))
        add_clue(draft_->run.clues, {Clue::Kind::failure, file_.quote(line)});
      // The next command or table ends this one; stray messages do not.
      if (contains(line.text, "# ") || contains(line.text, "```")) close();
      return false;
    }
    const bool may_be_cut =
        line.unfinished && cells.size() == time_column_ + 1 && !has_two_decimals(cells.back());
    const auto time =
        cells.size() > time_column_ && !may_be_cut ? parse_figure(cells[time_column_]) : std::nullopt;
    if (!time) {
      file_.note_unread(line.number, "this row was left out, because its time is missing or cut off.");
      return true;
    }
    file_.add_point(
        *draft_,
        {.bytes = *size, .time_us = *time, .algbw_gbs = bandwidth_gbs(*size, *time), .line = line.number});
    if (cells.back() == "Pass") draft_->run.points.back().wrong = 0;
    if (cells.back() == "Fail") add_clue(draft_->run.clues, {Clue::Kind::failed_checks, file_.quote(line)});
    return true;
  }

  void close() {
    if (draft_ == nullptr) return;
    Run& run = draft_->run;
    if (run.points.empty())
      add_clue(run.clues, {Clue::Kind::cut_short, {*run.source, "the run has no rows"}});
    run.complete = !run.points.empty() && find_clue(run.clues, Clue::Kind::failure) == nullptr;
    draft_ = nullptr;
    prefix_.reset();
  }

  RunDraft* draft_ = nullptr;
  std::optional<LinePrefix> prefix_;
  std::size_t time_column_ = 1;
  bool is_other_test_ = false;
  std::uint64_t other_tables_ = 0;
  std::int64_t first_other_table_ = 0;
};

}  // namespace

std::unique_ptr<LineReader> make_osu_reader(ParsedFile& file) { return std::make_unique<OsuReader>(file); }

}  // namespace commroof::readers
