// commroof's own CSV, and any other with columns for the size and the time.

#include <set>
#include <utility>

#include "readers/csv_table.hpp"
#include "util/environment.hpp"

namespace commroof::readers {
namespace {

class CsvReader final : public CsvTable {
 public:
  explicit CsvReader(ParsedFile& file) : CsvTable(file, R"((?i)time[ _(]*us)") {}

 private:
  [[nodiscard]] bool is_own_header() const override {
    return (has("bytes") || has("sizebytes")) && has("timeus");
  }

  void begin_table(const InputLine& line, bool has_same_columns) override {
    if (!has_same_columns) begin_run(line);
    follows_header_ = true;
  }

  void begin_run(const InputLine& line) {
    draft_ = &file_.add_draft(Tool::csv, line.number);
    identity_.clear();
    sizes_.clear();
  }

  void read_row(const InputLine& line) override {
    const auto bytes = figure(has("bytes") ? "bytes" : "sizebytes", true);
    const auto time = figure("timeus");
    Point point{.bytes = static_cast<Bytes>(bytes.value_or(0)),
                .placement = named<Placement>("placement").value_or(Placement::out_of_place),
                .time_us = time.value_or(0),
                .time_low_us = figure("timelowus"),
                .time_high_us = figure("timehighus"),
                .samples = count("samples"),
                .busbw_gbs = figure("busbwgbs"),
                .choice = {text("algorithm"), text("protocol"), count("channels")},
                .max_error = figure("maxerror"),
                .line = line.number};
    point.algbw_gbs = figure("algbwgbs").value_or(bandwidth_gbs(point.bytes, point.time_us));
    if (const auto wrong = figure("wrong", true)) point.wrong = static_cast<std::uint64_t>(*wrong);
    Run run = describe_run();
    // commroof gives a run that failed before its first point a row of its own.
    const bool is_only_a_failure = !bytes && !time && !run.complete;
    if (!accept_row(line, (bytes && time) || is_only_a_failure, "it has no size or no time")) return;
    choose_run(line, std::move(run), point);
    if (!is_only_a_failure) file_.add_point(*draft_, std::move(point));
  }

  /// An unknown word rejects the row, since the default could be its opposite.
  template <class Enum>
  std::optional<Enum> named(const std::string& key) {
    const auto cell = text(key);
    if (!cell) return std::nullopt;
    for (const std::string& name : all_names<Enum>()) {
      if (letters_and_digits(name) == letters_and_digits(*cell)) return parse_name<Enum>(name);
    }
    reject_row(fmt::format("its {} '{}' is not one of {}", key, *cell, join(all_names<Enum>(), ", ")));
    return std::nullopt;
  }

  Run describe_run() {
    Run run{.collective = find_collective(text("collective").value_or("")),
            .nodes = count("nodes"),
            .launch = named<Launch>("launch").value_or(Launch::eager),
            .medium = named<Medium>("medium"),
            .datatype = text("datatype"),
            .reduction = text("reduction"),
            .library = {text("library"), text("libraryversion")},
            .complete = lowercase(text("complete").value_or("")) != "false" && !text("failure"),
            .tool = std::string(name_of(Tool::csv))};
    if (text("root") != "-1") run.root = count("root");
    for (const char* key : {"worldsize", "numgpus", "ngpus", "gpus", "ranks"}) {
      if (text(key)) run.ranks = as_rank_count(count(key).value_or(0));
    }
    if (run.nodes == 0) run.nodes.reset();
    // A table with busbw and no word on its medium is one of nccl-tests'.
    if (!has("medium") && has("busbwgbs")) run.medium = Medium::gpus;
    if (const auto arm = text("arm")) set_label(run, {std::string(kArmLabel), *arm});
    const std::string labels = text("labels").value_or("");
    for (const std::string_view label : split(labels, ';')) {
      if (const auto pair = parse_variable(trim(label))) set_label(run, {pair->name, pair->value});
    }
    return run;
  }

  /// Where no column numbers the runs, a size that comes back begins the next sweep.
  void choose_run(const InputLine& line, Run run, const Point& point) {
    Strings identity{fmt::format("{} {}", run.ranks.value_or(0), run.nodes.value_or(0))};
    for (const char* key : {"run", "collective", "launch", "medium", "datatype", "reduction", "root",
                            "library", "libraryversion", "arm", "labels", "failure"})
      identity.push_back(lowercase(text(key).value_or("")));
    const std::vector<Point>& above = draft_->run.points;
    const bool size_comes_back = sizes_.contains({point.bytes, point.placement}) &&
                                 (follows_header_ || (!has("run") && above.back().bytes != point.bytes));
    follows_header_ = false;
    if (!identity_.empty() && (identity != identity_ || size_comes_back)) begin_run(line);
    if (point.time_us > 0) sizes_.insert({point.bytes, point.placement});
    if (!identity_.empty()) return;
    identity_ = identity;
    run.source = draft_->run.source;
    const auto note = [&](Clue::Kind kind, std::string_view words) {
      add_clue(run.clues, {kind, file_.quote({words, line.number})});
    };
    if (text("checks") == "passed") note(Clue::Kind::passed_checks, "the tool's own check passed");
    if (text("checks") == "failed") note(Clue::Kind::failed_checks, "the tool's own check failed");
    if (const auto warning = text("ncclwarning"); warning && warning != text("failure"))
      note(Clue::Kind::warning, *warning);
    if (const auto failure = text("failure")) {
      note(Clue::Kind::failure, *failure);
    } else if (!run.complete) {
      note(Clue::Kind::cut_short, "the run is marked as not complete");
    }
    draft_->run = std::move(run);
  }

  Strings identity_;
  std::set<std::pair<Bytes, Placement>> sizes_;
  bool follows_header_ = false;
  RunDraft* draft_ = nullptr;
};

}  // namespace

std::unique_ptr<LineReader> make_csv_reader(ParsedFile& file) { return std::make_unique<CsvReader>(file); }

}  // namespace commroof::readers
