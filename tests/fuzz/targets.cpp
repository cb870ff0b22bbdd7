// libFuzzer targets, one for each hand-written parser. FUZZ_TARGET picks one; scripts/fuzz runs them.

#include <cmath>
#include <cstdlib>
#include <map>

#include "analysis/consolidate.hpp"
#include "hardware/known_hardware.hpp"
#include "plugins/tuner/rules.hpp"
#include "protocol/record_stream.hpp"
#include "readers/formats.hpp"
#include "readers/inputs.hpp"
#include "readers/models/config.hpp"
#include "readers/nccl_log/selection.hpp"
#include "readers/settings_list.hpp"
#include "report/decode/decode_report.hpp"
#include "report/export/csv.hpp"
#include "report/report.hpp"
#include "result/result_json.hpp"
#include "serving/endpoint.hpp"
#include "serving/reply.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"

namespace {

using namespace commroof;
using namespace commroof::readers;

void require(bool holds) {
  if (!holds) std::abort();
}

/// Whatever was read must survive everything that a command does with it.
void use(Reading reading, std::string_view input) {
  std::vector<Reading> readings;
  readings.push_back(std::move(reading));
  const Result read = combine(std::move(readings), {});
  // This takes far longer than parsing, so one input in eight gets it.
  if (input.size() % 8 != 0) return;
  const std::string json = result_to_json(read);
  try {
    result_from_json(json);
  } catch (const InputError&) {
    std::abort();
  }
  const Result result = analysis::consolidate(read);
  const render::Document document = report::build_report(result, diagnosis::diagnose(result));
  require(!contains(render::render_html(document), "<script"));
  require(!contains(
      render::render_terminal(document, {}) + render::render_markdown(document) + report::render_csv(result),
      "\x1b"));
}

template <class... MakeReader>
void read_with(std::string_view data, MakeReader... make_reader) {
  Reading reading("input");
  const std::array readers{make_reader(reading)...};
  TextInput input("input", bytes_of(data));
  while (const auto line = input.next_line()) {
    for (const auto& reader : readers) reader->take(*line);
  }
  for (const auto& reader : readers) reader->finish();
  use(std::move(reading), data);
}

void fuzz_text(std::string_view data) {
  TextInput input("input", bytes_of(data));
  while (const auto line = input.next_line())
    require(line->text.find_first_of("\r\n\x1b") == std::string_view::npos);
}

void fuzz_log(std::string_view data) { use(read_input("input", bytes_of(data)), data); }

void fuzz_osu(std::string_view data) {
  CommandHints commands;
  read_with(data, [&](Reading& reading) { return osu_reader(reading, commands); });
}

void fuzz_csv(std::string_view data) { read_with(data, csv_reader); }

void fuzz_json(std::string_view data) {
  read_with(data, json_rows_reader);
  Reading reading("input");
  read_json_document(data, reading);
  use(std::move(reading), data);
}

void fuzz_machine(std::string_view data) {
  read_with(data, nvidia_smi_reader, topology_xml_reader, system_log_reader);
}

void fuzz_serving(std::string_view data) {
  read_with(data, serving_text_reader, serving_csv_reader);
  Reading reading("input");
  read_serving_json(data, reading);
  use(std::move(reading), data);
}

void fuzz_model(std::string_view data) {
  const decode::Question question{.model = read_model_config({"input", std::string(data)}),
                                  .degrees = {1, 8},
                                  .cases = {{{64}}},
                                  .system = &decode::system_named("h100")};
  const decode::Answer answer(question);
  for (const decode::Row& row : answer.rows)
    require(!row.prediction || std::isfinite(row.prediction->tpot_ms));
  require(!contains(render::render_html(report::build_decode_report(answer, {}, report::ConclusionsAt::end)),
                    "<script"));
}

void fuzz_stream(std::string_view data) {
  serving::StreamedReply reply(Seconds::zero(), 8);
  reply.receive(200, data);
  reply.end({serving::HttpOutcome::Kind::whole, 200});
  require(reply.fault() ||
          serving::times_of(reply.transcript()).per_token.value_or(Seconds::zero()) >= Seconds::zero());
  serving::parse_model_list(data);
  serving::parse_endpoint(std::string(data));
}

void fuzz_list(std::string_view data) {
  require(read_settings_list("input", bytes_of(data)).size() <= kMaxListedSettings);
}

void fuzz_rules(std::string_view data) {
  try {
    for (const auto& rule : tuner_plugin::parse_rules(fmt::format("{}\n{}", kRulesHeader, data), "input"))
      require(rule.from_bytes <= rule.to_bytes && rule.tuner_override.channels <= kMaxChannels);
  } catch (const std::runtime_error& error) {
    require(contains(error.what(), "input:"));
  }
}

void fuzz_values(std::string_view data) {
  parse_size(data);
  parse_selection(data);
  hardware::parse_link(data);
  hardware::parse_nics(data);
  require(printable(printable(data)) == printable(data));
  RecordReader records([](const Record& /*record*/) {});
  for (const std::string_view line : split(data, '\n')) records.parse_line(line);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const std::map<std::string, void (*)(std::string_view)> kTargets{
      {"text", fuzz_text},   {"log", fuzz_log},         {"osu", fuzz_osu},       {"csv", fuzz_csv},
      {"json", fuzz_json},   {"machine", fuzz_machine}, {"values", fuzz_values}, {"serving", fuzz_serving},
      {"model", fuzz_model}, {"stream", fuzz_stream},   {"list", fuzz_list},     {"rules", fuzz_rules}};
  static const auto kTarget = kTargets.at(environment_value("FUZZ_TARGET").value_or("log"));
  try {
    kTarget({data, size});
  } catch (const Error&) {
    return 0;  // A clear refusal is a right answer.
  }
  return 0;
}
