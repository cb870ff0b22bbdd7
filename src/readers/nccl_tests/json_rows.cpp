// The JSON of mscclpp-test and rccl-tests, which has one flat object for each row.

#include <utility>

#include "readers/formats.hpp"
#include "readers/json_input.hpp"
#include "util/enum_names.hpp"

namespace commroof::readers {
namespace {

void describe_mscclpp_run(const Json& row, Run& run) {
  set_label(run, {"kernel", text_at(row, "kernel")});
  run.ranks = parse_ranks(text_at(row, "ranks"));
  if (const auto per_node = parse_ranks(text_at(row, "ranksPerNode")); per_node && run.ranks)
    run.nodes = (*run.ranks + *per_node - 1) / *per_node;
  run.launch = Launch::graph;
  run.library.name = name_of(LibraryFamily::mscclpp);
}

/// Its "ranks" are processes. Its "nodes" is 1 on any number of hosts, as it is worked out from the
/// processes.
void describe_rccl_run(const Json& row, Run& run) {
  constexpr int kGpusOfAHost = 8;
  const std::int64_t processes = parse_ranks(text_at(row, "ranks")).value_or(row.contains("gpus") ? 1 : 0);
  const int gpus_each = parse_ranks(text_at(row, row.contains("gpus") ? "gpus" : "gpusPerRank")).value_or(1);
  run.ranks = parse_ranks(fmt::format("{}", processes * gpus_each));
  if (const auto nodes = parse_ranks(text_at(row, "nodes")); nodes > 1) {
    run.nodes = nodes;
  } else if (processes == 1 || (run.ranks && run.ranks <= kGpusOfAHost)) {
    run.nodes = 1;
    if (processes > 1) run.inferred.emplace_back("nodes");
  }
  run.datatype = name_at(row, "type");
  run.reduction = name_at(row, "redop");
  run.library.name = name_of(LibraryFamily::rccl);
}

class JsonRowsReader final : public LineReader {
 public:
  explicit JsonRowsReader(Reading& reading) : reading_(reading) {}

  bool take(const Line& line) override {
    const std::string_view text = trim(line.text);
    if (text == "{") {
      open_object_ = text;
      opened_at_ = line.number;
      return true;
    }
    if (!open_object_.empty()) return take_member(text);
    const std::size_t start = text.rfind('{', text.find("Bw\""));
    const bool is_cut_row = line.unfinished && draft_ != nullptr;
    if (start == std::string_view::npos || !(contains(text, "Bw\"") || is_cut_row)) return false;
    take_rows(text.substr(start), line.number);
    return true;
  }

  void finish() override {
    if (contains(open_object_, "Bw\"") || (draft_ != nullptr && !open_object_.empty()))
      take_rows(open_object_, opened_at_);
  }

 private:
  /// Of an object that jq or an editor has spread over several lines.
  bool take_member(std::string_view text) {
    constexpr std::size_t kLongestObject = 4 * kKiB;
    const bool is_member = text.starts_with('"') && open_object_.size() < kLongestObject;
    if (is_member || text.starts_with('}')) open_object_ += text;
    if (is_member) return true;
    finish();
    open_object_.clear();
    return false;
  }

  void take_rows(std::string_view text, std::int64_t line) {
    for (std::size_t start = 0; start != std::string_view::npos; start = text.find('{')) {
      const WholeJson whole = whole_json(text.substr(start), {reading_.file, line});
      take_row(whole.was_cut ? Json() : Json::parse(whole.text, nullptr, false), line);
      text = whole.was_cut ? "" : text.substr(start + whole.text.size());
    }
  }

  void take_row(const Json& row, std::int64_t line) {
    const auto size = parse_bytes(text_at(row, "size"));
    const auto time = parse_figure(text_at(row, "time"));
    const auto algbw = parse_figure(text_at(row, "algBw"));
    if (!size || !time || !algbw) {
      reading_.complain(line,
                        "this row was left out, because it is not whole JSON with size, time and algBw.");
      return;
    }
    const bool is_rccls = row.contains("inPlace");
    choose_run(row, *size, is_rccls, line);
    const auto collective = draft_->run.collective;
    const bool in_place =
        is_rccls ? text_at(row, "inPlace") == "1" : collective && traits(*collective).works_in_place;
    reading_.add_point(*draft_,
                       {.bytes = *size,
                        .placement = in_place ? Placement::in_place : Placement::out_of_place,
                        .time_us = *time,
                        .algbw_gbs = *algbw,
                        .busbw_gbs = parse_figure(text_at(row, "busBw")),
                        .wrong = parse_bytes(text_at(row, row.contains("wrong") ? "wrong" : "#wrong")),
                        .line = line});
  }

  void choose_run(const Json& row, Bytes size, bool is_rccls, std::int64_t line) {
    Strings identity;
    for (const char* key : {"name", "kernel", "nodes", "ranks", "ranksPerNode", "gpusPerRank", "gpus", "type",
                            "redop", "numCycle"})
      identity.push_back(text_at(row, key));
    if (std::exchange(identity_, identity) == identity && size >= draft_->run.points.back().bytes) return;
    draft_ = &reading_.add_draft(is_rccls ? "rccl-tests" : "mscclpp-test", line);
    draft_->run.collective = find_collective(text_at(row, "name"));
    (is_rccls ? describe_rccl_run : describe_mscclpp_run)(row, draft_->run);
  }

  Reading& reading_;
  Strings identity_;
  Draft* draft_ = nullptr;
  std::string open_object_;
  std::int64_t opened_at_ = 0;
};

}  // namespace

std::unique_ptr<LineReader> json_rows_reader(Reading& reading) {
  return std::make_unique<JsonRowsReader>(reading);
}

}  // namespace commroof::readers
