#include <utility>

#include "core/environment.hpp"
#include "readers/csv_table.hpp"
#include "readers/formats.hpp"

namespace commroof::readers {
namespace {

class CsvReader final : public CsvTable {
 public:
  explicit CsvReader(Reading& reading) : CsvTable(reading, R"((?i)time[ _(]*us)") {}

 private:
  [[nodiscard]] bool is_own_header() const override {
    return (has("bytes") || has("sizebytes")) && has("timeus");
  }

  void begin_table(const Line& line) override { draft_ = &reading().add_draft("CSV", line.number); }

  void take_row(const Line& line) override {
    const auto bytes = figure(has("bytes") ? "bytes" : "sizebytes", true);
    const auto time = figure("timeus");
    Point point{.bytes = static_cast<Bytes>(bytes.value_or(0)),
                .placement = named<Placement>("placement").value_or(Placement::out_of_place),
                .time_us = time.value_or(0),
                .time_low_us = figure("timelowus"),
                .time_high_us = figure("timehighus"),
                .samples = parse_count(text("samples").value_or("")),
                .busbw_gbs = figure("busbwgbs"),
                .choice = {text("algorithm"), text("protocol"), parse_count(text("channels").value_or(""))},
                .line = line.number};
    point.algbw_gbs = figure("algbwgbs").value_or(bandwidth_gbs(point.bytes, point.time_us));
    if (const auto wrong = figure("wrong", true)) point.wrong = static_cast<std::uint64_t>(*wrong);
    const Launch launch = named<Launch>("launch").value_or(Launch::eager);
    const auto medium = named<Medium>("medium");
    if (!accept_row(line, bytes && time, "it has no size or no time")) return;
    choose_run(line, launch, medium);
    reading().add_point(*draft_, std::move(point));
  }

  /// An unknown word spoils the row, since the default could be its opposite.
  template <class Enum>
  std::optional<Enum> named(const std::string& key) {
    const auto cell = text(key);
    if (!cell) return std::nullopt;
    for (const std::string& name : all_names<Enum>()) {
      if (letters_and_digits(name) == letters_and_digits(*cell)) return parse_name<Enum>(name);
    }
    spoil_row(textf("its {} '{}' is not one of {}", key, *cell, join(all_names<Enum>(), ", ")));
    return std::nullopt;
  }

  void choose_run(const Line& line, Launch launch, std::optional<Medium> medium) {
    Strings identity;
    for (const char* key : {"run", "collective", "ranks", "nodes", "launch", "medium", "datatype",
                            "reduction", "root", "library", "libraryversion", "labels"})
      identity.push_back(text(key).value_or(""));
    if (std::exchange(identity_, identity) == identity && !draft_->run.points.empty()) return;
    if (!draft_->run.points.empty()) draft_ = &reading().add_draft("CSV", line.number);
    Run& run = draft_->run;
    run.collective = find_collective(text("collective").value_or(""));
    run.ranks = parse_ranks(text("ranks").value_or(""));
    run.nodes = parse_ranks(text("nodes").value_or(""));
    run.launch = launch;
    run.medium = medium;
    // A table with busbw and no word on its medium is one of nccl-tests'.
    if (!has("medium") && has("busbwgbs")) run.medium = Medium::gpus;
    run.datatype = text("datatype");
    run.reduction = text("reduction");
    run.library = {text("library"), text("libraryversion")};
    const std::string labels = text("labels").value_or("");
    for (const std::string_view label : split(labels, ';')) {
      if (const auto pair = parse_variable(trim(label))) set_label(run, {pair->name, pair->value});
    }
  }

  Strings identity_;
  Draft* draft_ = nullptr;
};

}  // namespace

std::unique_ptr<LineReader> csv_reader(Reading& reading) { return std::make_unique<CsvReader>(reading); }

}  // namespace commroof::readers
