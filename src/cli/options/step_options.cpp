#include "cli/options/step_options.hpp"

#include <algorithm>

#include "decode/known_models.hpp"
#include "readers/models/files.hpp"
#include "report/decode/step_finding.hpp"

namespace commroof::cli {
namespace {

/// The name comes from a server or a file, so it is looked up only where it cannot be a path of their choice.
Model served_model_of(const Result& result) {
  const std::string name = result.serving.empty() ? "" : result.serving.front().model.value_or("");
  if (auto known = decode::find_known_model(name)) return std::move(*known);
  if (auto cached = readers::find_cached_model(name, std::nullopt)) return std::move(*cached);
  throw InputError(fmt::format(
      "{}. Name it or its config.json with --config.",
      name.empty() ? "the result does not name its model" : fmt::format("the model '{}' is unknown", name)));
}

}  // namespace

void StepOptions::add_to(std::vector<Option>& options, bool with_gpu) {
  constexpr std::array<std::string_view, 8> kWanted{"--model", "--tp",     "--ep",        "--dp",
                                                    "--pp",    "--engine", "--precision", "--kv-precision"};
  std::vector<Option> all;
  decode.add_to(all);
  std::vector<Option> wanted;
  for (Option& option : all) {
    const bool is_gpu = with_gpu && option.names == "--gpu,--system";
    const bool describes_gpu = with_gpu && std::string_view(option.names).starts_with("--gpu-");
    if (!is_gpu && !describes_gpu && std::ranges::count(kWanted, option.names) == 0) continue;
    option.needs = {option.names == "--tp" ? "--gpu" : "--tp"};
    if (is_gpu) option.names = "--gpu";
    if (option.names == "--tp") {
      option.value_name = "N";
      option.help = "The server's TP size";
    }
    if (option.names == "--model") {
      option.names = "--config";
      option.help = "The model's config.json or name (the one that is served)";
    }
    wanted.push_back(std::move(option));
  }
  add_section(options, "To split a server's step into its parts", std::move(wanted));
}

void StepOptions::check() const {
  if (!is_asked()) return;
  if (decode.tp_sizes.size() > 1) throw InputError("--tp takes the one TP size that the server runs with.");
  (void)decode.serving.gpu.spec({}, std::nullopt);
  if (decode.serving.model) (void)decode.read_model();
}

void StepOptions::add_finding(const Result& result, diagnosis::Findings& findings) const try {
  if (!is_asked()) {
    const auto slow_step =
        std::ranges::find(findings, diagnosis::FindingId::step_bound, &diagnosis::Finding::id);
    if (slow_step != findings.end())
      slow_step->remedy.value() +=
          " To see the step's parts and whether the interconnect matters, pass --gpu and --tp.";
    return;
  }
  Strings remarks;
  const decode::DecodeQuery query =
      decode.query(decode.serving.model ? decode.read_model() : served_model_of(result), result, remarks);
  findings.push_back(report::step_finding(decode::DecodeAnalysis(query)));
} catch (const InputError& error) {
  // The measurement is worth its report without this.
  findings.push_back({.id = diagnosis::FindingId::cannot_tell,
                      .message = fmt::format("The step cannot be split into parts: {}", error.what())});
}

}  // namespace commroof::cli
