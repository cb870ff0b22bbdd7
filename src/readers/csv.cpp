#include <utility>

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
                .placement = parse_name<Placement>(lowercase(text("placement").value_or("")))
                                 .value_or(Placement::out_of_place),
                .time_us = time.value_or(0),
                .time_low_us = figure("timelowus"),
                .time_high_us = figure("timehighus"),
                .samples = parse_count(text("samples").value_or("")),
                .busbw_gbs = figure("busbwgbs"),
                .choice = {text("algorithm"), text("protocol"), parse_count(text("channels").value_or(""))},
                .line = line.number};
    point.algbw_gbs = figure("algbwgbs").value_or(bandwidth_gbs(point.bytes, point.time_us));
    if (const auto wrong = figure("wrong", true)) point.wrong = static_cast<std::uint64_t>(*wrong);
    if (!accept_row(line, bytes && time, "it has no size or no time")) return;
    choose_run(line);
    reading().add_point(*draft_, std::move(point));
  }

  void choose_run(const Line& line) {
    Strings identity;
    for (const char* key : {"run", "collective", "ranks", "launch", "datatype", "reduction"})
      identity.push_back(text(key).value_or(""));
    if (std::exchange(identity_, identity) == identity && !draft_->run.points.empty()) return;
    if (!draft_->run.points.empty()) draft_ = &reading().add_draft("CSV", line.number);
    Run& run = draft_->run;
    run.collective = find_collective(text("collective").value_or(""));
    run.ranks = parse_ranks(text("ranks").value_or(""));
    run.nodes = parse_ranks(text("nodes").value_or(""));
    run.launch = parse_name<Launch>(lowercase(text("launch").value_or(""))).value_or(Launch::eager);
    run.medium = parse_name<Medium>(lowercase(text("medium").value_or("")));
    // A table with busbw and no word on its medium is one of nccl-tests'.
    if (!has("medium") && has("busbwgbs")) run.medium = Medium::gpus;
    run.datatype = text("datatype");
    run.reduction = text("reduction");
    run.library = {text("library"), text("libraryversion")};
  }

  Strings identity_;
  Draft* draft_ = nullptr;
};

}  // namespace

std::unique_ptr<LineReader> csv_reader(Reading& reading) { return std::make_unique<CsvReader>(reading); }

}  // namespace commroof::readers
