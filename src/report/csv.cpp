#include "report/csv.hpp"

#include "analysis/traffic.hpp"
#include "core/text.hpp"
#include "report/escape.hpp"

namespace commroof::report {
namespace {

template <class T>
std::string cell(const T& value) {
  if constexpr (NamedEnum<T>) {
    return std::string(name_of(value));
  } else if constexpr (std::is_same_v<T, std::string>) {
    return escape_csv(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return textf("{:.8g}", value);
  } else {
    return textf("{}", value);
  }
}

template <class T>
std::string cell(const std::optional<T>& value) {
  return value ? cell(*value) : "";
}

/// Column names with one point's values.
std::vector<std::pair<std::string_view, std::string>> columns_of(std::size_t number, const Run& run,
                                                                 const Point& point) {
  return {{"run", cell(number)},
          {"collective", cell(run.collective)},
          {"ranks", cell(run.ranks)},
          {"nodes", cell(run.nodes)},
          {"launch", cell(run.launch)},
          {"medium", cell(run.medium)},
          {"datatype", cell(run.datatype)},
          {"reduction", cell(run.reduction)},
          {"library", cell(run.library.name)},
          {"library_version", cell(run.library.version)},
          {"bytes", cell(point.bytes)},
          {"placement", cell(point.placement)},
          {"time_us", cell(point.time_us)},
          {"time_low_us", cell(point.time_low_us)},
          {"time_high_us", cell(point.time_high_us)},
          {"samples", cell(point.samples)},
          {"algbw_gbs", cell(point.algbw_gbs)},
          {"busbw_gbs", cell(point.busbw_gbs)},
          {"link_gbs", cell(analysis::link_gbs(run, point))},
          {"algorithm", cell(point.choice.algorithm)},
          {"protocol", cell(point.choice.protocol)},
          {"channels", cell(point.choice.channels)},
          {"wrong", cell(point.wrong)}};
}

}  // namespace

std::string render_csv(const Result& result) {
  Strings cells;
  for (const auto& column : columns_of(0, {}, {})) cells.emplace_back(column.first);
  std::string out = join(cells, ",") + "\n";
  for (std::size_t number = 0; number < result.runs.size(); ++number) {
    for (const Point& point : result.runs[number].points) {
      cells.clear();
      for (auto& column : columns_of(number, result.runs[number], point))
        cells.push_back(std::move(column.second));
      out += join(cells, ",") + "\n";
    }
  }
  return out;
}

}  // namespace commroof::report
