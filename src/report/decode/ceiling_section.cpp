#include "report/decode/ceiling_section.hpp"

#include <algorithm>

#include "decode/answer.hpp"
#include "decode/known_models.hpp"
#include "report/wording.hpp"

namespace commroof::report {
namespace {

/// Within a node if that was measured, since that is where tensor parallelism runs. Several setups give none.
decode::Curves curves_of_one_setup(const Result& result) {
  constexpr int kMostUsualDegree = 16;
  decode::Curves curves = decode::curves_in(result, Collective::all_reduce);
  if (curves.empty()) return {};
  const int nodes = std::ranges::min(curves, {}, &decode::Curve::nodes).nodes;
  std::erase_if(curves, [&](const decode::Curve& curve) { return curve.nodes != nodes; });
  const bool is_pair = curves.size() == 2 && curves[0].launch != curves[1].launch &&
                       curves[0].ranks == curves[1].ranks && curves[0].medium == curves[1].medium;
  return (curves.size() == 1 || is_pair) && curves.front().ranks <= kMostUsualDegree ? curves
                                                                                     : decode::Curves{};
}

constexpr std::array kShownModels{"llama-3.1-8b", "deepseek-v3", "llama-3.1-70b", "llama-3.1-405b"};

std::optional<decode::Ceiling> ceiling_for(const Model& model, const decode::Curves& curves,
                                           std::optional<Launch> launch) {
  const int tp = curves.front().ranks;
  return decode::ceiling_of(decode::read_curves(curves, tp, decode::message_bytes(model, 1), launch),
                            decode::collectives_per_token(model, tp));
}

std::string tok_s_cell(const std::optional<decode::Ceiling>& ceiling) {
  return cell(ceiling, [](const decode::Ceiling& known) { return format_number(known.tok_s()); });
}

}  // namespace

std::string_view caveat_on(const decode::Curve& curve) {
  if (!curve.medium)
    return "The input does not say what it ran on; if those were GPUs, name their links with --link.";
  if (curve.medium == Medium::host_memory)
    return "This is MPI in host memory: no GPU or interconnect was measured.";
  return curve.crosses_links() ? ""
                               : "The ranks shared one GPU, so this is the cost of launches and kernels, not "
                                 "of an interconnect.";
}

void add_ceilings_in_brief(Document& document, const Result& result) {
  const decode::Curves curves = curves_of_one_setup(result);
  if (curves.empty()) return;
  const auto names = std::span(kShownModels).first(3);
  Table table{.columns = {{fmt::format("tokens/s ceiling at TP {}", curves.front().ranks), "", kLeft}}};
  for (const char* name : names) table.columns.push_back({name});
  for (const decode::Curve& curve : curves) {
    Strings& row = table.rows.emplace_back(Strings{fmt::format(
        "{}{}", name_of(curve.launch.value()), curve.crosses_links() ? "" : ", without a GPU link")});
    for (const char* name : names)
      row.push_back(tok_s_cell(ceiling_for(*decode::find_known_model(name), curves, curve.launch)));
  }
  table.drop_empty_columns();
  if (table.columns.size() > 1) document.add(std::move(table));
}

void add_ceiling_section(Document& document, const Result& result) {
  const decode::Curves curves = curves_of_one_setup(result);
  if (curves.empty()) return;
  const int tp = curves.front().ranks;
  const std::string_view caveat = caveat_on(curves.front());
  Table table{
      .caption = std::string(trim(fmt::format(
          "Tokens/s that this all-reduce alone would allow one request at TP {}. {}", tp, caveat))),
      .columns = {
          {"model", "", kLeft}, {"message"}, {"a token"}, {"eager"}, {"graph"}, {"basis", "", kLeft}}};
  Bars bars{.name = "decode-ceilings",
            .title = fmt::format("Decode ceilings at TP {}, batch 1", tp),
            .subtitle = caveat.empty() ? "Communication alone: reading the weights and all else come on top."
                                       : std::string(caveat),
            .value_label = "tokens/s",
            .parts = {"eager", "graph"}};
  for (const char* name : kShownModels) {
    const Model& model = *decode::find_known_model(name);
    Strings row{name, format_size(decode::message_bytes(model, 1)),
                fmt::format("× {}", decode::collectives_per_token(model, tp))};
    std::optional<decode::Basis> basis;
    for (const Launch launch : {Launch::eager, Launch::graph}) {
      const auto ceiling = ceiling_for(model, curves, launch);
      row.push_back(tok_s_cell(ceiling));
      if (!ceiling) continue;
      Bars::Bar& bar = bars.bars.emplace_back(Bars::Bar{basis ? "" : name, {0, 0}, row.back()});
      bar.values.at(static_cast<std::size_t>(launch)) = ceiling->tok_s();
      basis = std::max(basis, std::optional(ceiling->timing.basis));
    }
    row.push_back(cell(basis, name_of<decode::Basis>));
    if (basis) table.rows.push_back(std::move(row));
  }
  if (table.rows.empty()) return;
  table.drop_empty_columns();
  document.add(Heading{"What it costs an LLM"});
  document.add(std::move(table));
  document.add(std::move(bars));
  document.add(
      Paragraph{"commroof decode --from takes this result for other models and batches, and predicts the "
                "whole token."});
}

}  // namespace commroof::report
