// The JSON lines of mscclpp-test.

#include <utility>

#include "readers/formats.hpp"
#include "readers/json_input.hpp"

namespace commroof::readers {
namespace {

class MscclppJsonlReader final : public LineReader {
 public:
  explicit MscclppJsonlReader(Reading& reading) : reading_(reading) {}

  bool take(const Line& line) override {
    const std::size_t start = line.text.rfind('{', line.text.find("Bw\""));
    const bool is_cut_row = line.unfinished && draft_ != nullptr;
    if (start == std::string_view::npos || !(contains(line.text, "Bw\"") || is_cut_row)) return false;
    const WholeJson whole = whole_json(line.text.substr(start), {reading_.file, line.number});
    const Json row = Json::parse(whole.text, nullptr, false);
    const auto size = parse_bytes(text_at(row, "size"));
    const auto time = parse_figure(text_at(row, "time"));
    const auto algbw = parse_figure(text_at(row, "algBw"));
    if (whole.was_cut || !size || !time || !algbw) {
      reading_.complain(line.number,
                        "this row was left out, because it is not whole JSON with size, time and algBw.");
      return true;
    }
    choose_run(row, line);
    const bool in_place = draft_->run.collective && traits(*draft_->run.collective).works_in_place;
    reading_.add_point(*draft_, {.bytes = *size,
                                 .placement = in_place ? Placement::in_place : Placement::out_of_place,
                                 .time_us = *time,
                                 .algbw_gbs = *algbw,
                                 .busbw_gbs = parse_figure(text_at(row, "busBw")),
                                 .line = line.number});
    return true;
  }

 private:
  void choose_run(const Json& row, const Line& line) {
    const Strings identity{text_at(row, "name"), text_at(row, "kernel"), text_at(row, "ranks"),
                           text_at(row, "ranksPerNode")};
    if (std::exchange(identity_, identity) == identity) return;
    draft_ = &reading_.add_draft("mscclpp-test", line.number);
    Run& run = draft_->run;
    run.collective = find_collective(identity[0]);
    set_label(run, {"kernel", identity[1]});
    run.ranks = parse_ranks(identity[2]);
    if (const auto per_node = parse_ranks(identity[3]); per_node && run.ranks)
      run.nodes = (*run.ranks + *per_node - 1) / *per_node;
    run.launch = Launch::graph;
    run.library.name = kMscclppName;
  }

  Reading& reading_;
  Strings identity_;
  Draft* draft_ = nullptr;
};

}  // namespace

std::unique_ptr<LineReader> mscclpp_jsonl_reader(Reading& reading) {
  return std::make_unique<MscclppJsonlReader>(reading);
}

}  // namespace commroof::readers
