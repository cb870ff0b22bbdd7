// The JSON of mscclpp-test and rccl-tests, which has one flat object for each row.

#include "readers/formats.hpp"
#include "readers/input/json_parser.hpp"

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

/// rccl-tests counts processes under "ranks", and can write 1 under "nodes" on any number of hosts.
void describe_rccl_run(const Json& row, Run& run) {
  constexpr int kGpusOfAHost = 8;
  const std::int64_t processes = parse_ranks(text_at(row, "ranks")).value_or(row.contains("gpus") ? 1 : 0);
  const int gpus_each = parse_ranks(text_at(row, row.contains("gpus") ? "gpus" : "gpusPerRank")).value_or(1);
  run.ranks = as_rank_count(processes * gpus_each);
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
  using LineReader::LineReader;

  [[nodiscard]] Strings patterns() const override { return {R"(^\s*\{\s*$)", "Bw\""}; }
  [[nodiscard]] bool wants_every_line() const override { return draft_ != nullptr || !open_object_.empty(); }

  bool read_line(const InputLine& line) override {
    const std::string_view text = trim(line.text);
    if (text == "{") {
      open_object_ = text;
      opened_at_ = line.number;
      return true;
    }
    if (!open_object_.empty()) return read_member(text);
    const std::size_t start = text.rfind('{', text.find("Bw\""));
    const bool is_cut_row = line.unfinished && draft_ != nullptr;
    if (start == std::string_view::npos || !(contains(text, "Bw\"") || is_cut_row)) return false;
    read_rows(text.substr(start), line.number);
    return true;
  }

  void finish() override {
    if (contains(open_object_, "Bw\"") || (draft_ != nullptr && !open_object_.empty()))
      read_rows(open_object_, opened_at_);
  }

 private:
  /// jq and editors spread an object over several lines.
  bool read_member(std::string_view text) {
    constexpr std::size_t kMaxObjectLength = 4 * kKiB;
    const bool is_member = text.starts_with('"') && open_object_.size() < kMaxObjectLength;
    if (is_member || text.starts_with('}')) open_object_ += text;
    if (is_member) return true;
    finish();
    open_object_.clear();
    return false;
  }

  void read_rows(std::string_view text, std::int64_t line) {
    InputFile input(file_.name, text, line);
    while (const auto row = parse_json_object(input)) read_row(row->error ? Json() : row->object, line);
  }

  void read_row(const Json& row, std::int64_t line) {
    const auto size = parse_bytes(text_at(row, "size"));
    const auto time = parse_figure(text_at(row, "time"));
    const auto algbw = parse_figure(text_at(row, "algBw"));
    if (!size || !time || !algbw) {
      file_.note_unread(line,
                        "this row was left out, because it is not valid JSON with size, time and algBw.");
      return;
    }
    const bool is_rccl = row.contains("inPlace");
    choose_run(row, *size, is_rccl, line);
    const auto collective = draft_->run.collective;
    const bool in_place =
        is_rccl ? text_at(row, "inPlace") == "1" : collective && traits(*collective).works_in_place;
    file_.add_point(*draft_, {.bytes = *size,
                              .placement = in_place ? Placement::in_place : Placement::out_of_place,
                              .time_us = *time,
                              .algbw_gbs = *algbw,
                              .busbw_gbs = parse_figure(text_at(row, "busBw")),
                              .wrong = parse_bytes(text_at(row, row.contains("wrong") ? "wrong" : "#wrong")),
                              .line = line});
  }

  void choose_run(const Json& row, Bytes size, bool is_rccl, std::int64_t line) {
    Strings identity;
    for (const char* key : {"name", "kernel", "nodes", "ranks", "ranksPerNode", "gpusPerRank", "gpus", "type",
                            "redop", "numCycle"})
      identity.push_back(text_at(row, key));
    if (std::exchange(identity_, identity) == identity && size >= draft_->run.points.back().bytes) return;
    draft_ = &file_.add_draft(is_rccl ? Tool::rccl_tests : Tool::mscclpp_test, line);
    draft_->run.collective = find_collective(text_at(row, "name"));
    (is_rccl ? describe_rccl_run : describe_mscclpp_run)(row, draft_->run);
  }

  Strings identity_;
  RunDraft* draft_ = nullptr;
  std::string open_object_;
  std::int64_t opened_at_ = 0;
};

}  // namespace

std::unique_ptr<LineReader> make_json_rows_reader(ParsedFile& file) {
  return std::make_unique<JsonRowsReader>(file);
}

}  // namespace commroof::readers
