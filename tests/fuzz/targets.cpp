// libFuzzer targets, one for each input format and each other parser. FUZZ_TARGET picks one for scripts/fuzz.

#include <cmath>
#include <cstdlib>
#include <functional>
#include <map>

#include "analysis/consolidate_runs.hpp"
#include "hardware/links.hpp"
#include "plugins/tuner/rules.hpp"
#include "protocol/record_stream.hpp"
#include "readers/formats.hpp"
#include "readers/inputs.hpp"
#include "readers/models/config.hpp"
#include "readers/nccl_log/selection.hpp"
#include "readers/settings_list.hpp"
#include "report/decode/decode_report.hpp"
#include "report/export/csv.hpp"
#include "report/plan/plan_report.hpp"
#include "report/report.hpp"
#include "result/result_json.hpp"
#include "selftest/anonymiser.hpp"
#include "serving/endpoint.hpp"
#include "serving/openai_api.hpp"
#include "serving/reply.hpp"
#include "serving/server_metrics.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"

namespace {

using namespace commroof;
using namespace commroof::readers;

void require(bool holds) {
  if (!holds) std::abort();
}

/// Whatever was read must survive everything that a command does with it.
void use_all(std::vector<ParsedFile> files, std::string_view input) {
  const Result read = combine(std::move(files), {});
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

void use(ParsedFile file, std::string_view input) {
  std::vector<ParsedFile> files;
  files.push_back(std::move(file));
  use_all(std::move(files), input);
}

/// Form feeds separate the files of several ranks.
void fuzz_ranks(std::string_view data) {
  std::vector<ParsedFile> files;
  for (const std::string_view text : split(data, '\f'))
    files.push_back(read_input({fmt::format("rank{}", files.size()), text}));
  use_all(std::move(files), data);
}

void fuzz_format(const InputFormat& format, std::string_view data) {
  InputFile input("input", data);
  ParsedFile file("input");
  if (format.read != nullptr) format.read(input, file);
  if (format.read == nullptr) read_lines(input, file, {&format, 1});
  use(std::move(file), data);
}

void fuzz_any_format(std::string_view data) { use(read_input({"input", data}), data); }

void fuzz_text(std::string_view data) {
  InputFile input("input", data);
  while (const auto line = input.next_line())
    require(line->text.find_first_of("\r\n\x1b") == std::string_view::npos);
}

void fuzz_anonymiser(std::string_view data) {
  selftest::Anonymiser anonymiser;
  anonymiser.hide_value_of({"NCCL_COMM_ID", std::string(split(data, '\n').front())});
  require(!contains(anonymiser.anonymise_line(fmt::format("10.1.2.3 {}", data)).substr(0, 8), "10.1.2.3"));
}

void fuzz_model(std::string_view data) {
  const decode::DecodeQuery query{.setup = {.model = read_model_config({"input", std::string(data)}),
                                            .gpu = hardware::system_named("h100")},
                                  .splits = {{1}, {8}},
                                  .cases = {{{64}}}};
  const decode::DecodeAnalysis analysis(query);
  for (const decode::DecodeRow& row : analysis.rows)
    require(!row.prediction || std::isfinite(row.prediction->tpot.ms));
  if (query.setup.can_predict() && data.size() % 8 == 0) {
    const plan::PlanQuery planned{query.setup, 16, {64}};
    require(!contains(render::render_html(report::build_plan_report(plan::PlanAdvice(planned), {}, true)),
                      "<script"));
  }
  require(!contains(render::render_html(report::build_decode_report(analysis, {})), "<script"));
}

void fuzz_stream(std::string_view data) {
  serving::StreamedReply reply(Seconds::zero(), 8);
  reply.receive(200, data);
  reply.end({serving::HttpOutcome::Kind::whole, 200});
  require(reply.fault() ||
          serving::times_of(reply.transcript()).per_token.value_or(Seconds::zero()) >= Seconds::zero());
  serving::parse_model_list(data);
  require(std::isfinite(serving::parse_metrics(data).running.value_or(0)));
  serving::parse_endpoint(std::string(data));
}

void fuzz_list(std::string_view data) {
  require(read_settings_list({"input", data}).size() <= kMaxListedSettings);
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

std::function<void(std::string_view)> fuzz_target_named(const std::string& name) {
  for (const InputFormat& format : kInputFormats) {
    if (format.name == name) return std::bind_front(fuzz_format, format);
  }
  const std::map<std::string, void (*)(std::string_view)> others{
      {"any_format", fuzz_any_format}, {"text", fuzz_text},     {"values", fuzz_values},
      {"model", fuzz_model},           {"stream", fuzz_stream}, {"list", fuzz_list},
      {"rules", fuzz_rules},           {"ranks", fuzz_ranks},   {"anonymiser", fuzz_anonymiser}};
  return others.at(name);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const auto kTarget = fuzz_target_named(environment_value("FUZZ_TARGET").value_or("any_format"));
  try {
    kTarget({data, size});
  } catch (const Error&) {
    return 0;  // A clear refusal is a right answer.
  }
  return 0;
}
