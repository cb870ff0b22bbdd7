// The tables of the OSU Micro-Benchmarks.

#include "readers/formats.hpp"
#include "readers/lines/line_prefix.hpp"
#include "util/regex.hpp"
#include "util/text.hpp"

namespace commroof::readers {
namespace {

class OsuReader final : public LineReader {
 public:
  OsuReader(Reading& reading, CommandHints& commands) : reading_(reading), commands_(commands) {}

  bool take(const Line& line) override {
    if (contains(line.text, "OSU ") && take_title(line)) return true;
    if (draft_ != nullptr && (take_datatype(line) || take_header(line) || take_row(line))) return true;
    if (draft_ != nullptr || is_other_test_ || !contains(line.text, "# Size") ||
        !contains(line.text, "Latency(us)"))
      return false;
    reading_.complain(line.number, "this table of OSU was left out, because no title names its collective.");
    return true;
  }

  void finish() override {
    close();
    if (other_tables_ > 0) {
      reading_.complain(
          first_other_table_,
          fmt::format("{} of OSU tests that are no known collective, from here on, {} not read.",
                      counted(other_tables_, "table"), other_tables_ == 1 ? "was" : "were"));
    }
  }

 private:
  bool take_title(const Line& line) {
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
    draft_ = &reading_.add_draft("OSU", line.number);
    commands_.hand_over(*draft_, line.number);
    draft_->run.collective = collective;
    draft_->run.library.name = (*title)[1];
    draft_->sizes_are_per_rank = is_shared_out(*collective) && collective != Collective::reduce_scatter;
    if (draft_->sizes_are_per_rank) set_label(draft_->run, {"size", "per rank"});
    // A non-blocking test also times a computation; its third figure is the communication alone.
    time_column_ = (*title)[2].starts_with("Non") ? 3 : 1;
    if (!(*title)[2].empty()) set_label(draft_->run, {"call", lowercase(trim((*title)[2]))});
    return true;
  }

  /// With `-T all`, one title has a table for each type.
  bool take_datatype(const Line& line) {
    static const Regex kDatatype(R"(# Datatype: MPI_(\w+))");
    const auto type = contains(line.text, "Datatype") ? kDatatype.search(line.text) : std::nullopt;
    if (!type) return false;
    if (!draft_->run.points.empty()) {
      Draft next = *draft_;
      close();
      next.run.points.clear();
      next.run.clues.clear();
      next.run.source = {reading_.file, line.number};
      draft_ = &(reading_.add_draft("", std::nullopt) = std::move(next));
    }
    draft_->run.datatype = lowercase((*type)[1]);
    return true;
  }

  bool take_header(const Line& line) {
    static const Regex kHeader(R"(#?\s*Size\s+(Avg|Overall|Latency))");
    const auto header = prefix_ ? std::nullopt : kHeader.search(line.text);
    if (!header) return false;
    const std::string_view before = text_before(line.text, (*header)[0]);
    prefix_.emplace(before);
    if (time_column_ > 1 && contains(line.text, "Coll. Init")) time_column_ = 6;
    return true;
  }

  bool take_row(const Line& line) {
    if (!prefix_) return false;
    const std::string row = with_decimal_points(prefix_->strip(line.text));
    const auto cells = split_words(row);
    const auto size = cells.empty() ? std::nullopt : parse_bytes(cells[0]);
    if (!size) {
      if (contains(line.text, "Signal: "))
        add_clue(draft_->run.clues, {Clue::Kind::failure, quote_of(reading_.file, line.number, line.text)});
      // The next command or table ends this one; stray messages do not.
      if (contains(line.text, "# ") || contains(line.text, "```")) close();
      return false;
    }
    const bool may_be_cut =
        line.unfinished && cells.size() == time_column_ + 1 && !has_two_decimals(cells.back());
    const auto time =
        cells.size() > time_column_ && !may_be_cut ? parse_figure(cells[time_column_]) : std::nullopt;
    if (!time) {
      reading_.complain(line.number, "this row was left out, because its time is missing or cut off.");
      return true;
    }
    reading_.add_point(
        *draft_,
        {.bytes = *size, .time_us = *time, .algbw_gbs = bandwidth_gbs(*size, *time), .line = line.number});
    if (cells.back() == "Pass") draft_->run.points.back().wrong = 0;
    if (cells.back() == "Fail")
      add_clue(draft_->run.clues,
               {Clue::Kind::failed_checks, quote_of(reading_.file, line.number, line.text)});
    return true;
  }

  void close() {
    if (draft_ != nullptr && draft_->run.points.empty()) {
      add_clue(draft_->run.clues, {Clue::Kind::cut_short, {*draft_->run.source, "the run has no rows"}});
    }
    if (draft_ != nullptr)
      draft_->run.complete =
          !draft_->run.points.empty() && find_clue(draft_->run.clues, Clue::Kind::failure) == nullptr;
    draft_ = nullptr;
    prefix_.reset();
  }

  Reading& reading_;
  CommandHints& commands_;
  Draft* draft_ = nullptr;
  std::optional<LinePrefix> prefix_;
  std::size_t time_column_ = 1;
  bool is_other_test_ = false;
  std::uint64_t other_tables_ = 0;
  std::int64_t first_other_table_ = 0;
};

}  // namespace

std::unique_ptr<LineReader> osu_reader(Reading& reading, CommandHints& commands) {
  return std::make_unique<OsuReader>(reading, commands);
}

}  // namespace commroof::readers
