#include "analysis/link_rates.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "stats/quantiles.hpp"
#include "util/text.hpp"

namespace commroof::analysis {

static double in_one_direction(const LinkTest& test, double gbs) {
  return test.sums_both_directions ? gbs / 2 : gbs;
}

std::vector<PortRate> port_rates(const Result& result) {
  std::vector<PortRate> rates;
  for (const LinkTest& test : result.link_tests) {
    if (test.path != LinkTest::Path::nic) continue;
    std::map<Bytes, std::vector<const LinkFigure*>> by_size;
    for (const LinkFigure& figure : test.figures) {
      if (figure.gbs) by_size[figure.bytes.value_or(0)].push_back(&figure);
    }
    if (by_size.empty()) continue;
    const auto& [bytes, figures] = *by_size.rbegin();
    const LinkFigure& lowest = *std::ranges::min(figures, {}, &LinkFigure::gbs);
    rates.push_back({&test,
                     in_one_direction(test, stats::median_of(figures, std::mem_fn(&LinkFigure::gbs)).value()),
                     bytes, lowest.line, in_one_direction(test, lowest.gbs.value())});
  }
  return rates;
}

std::string name_of_port(const LinkTest& test) {
  return test.port.value_or("the port") + (test.host ? " of " + *test.host : "");
}

std::vector<PairRate> pair_rates(const LinkTest& test) {
  std::vector<PairRate> rates;
  for (const LinkFigure& figure : test.figures) {
    if (figure.gbs && figure.row && figure.column &&
        (figure.row != figure.column || test.path == LinkTest::Path::host_and_gpu))
      rates.push_back({*figure.row, *figure.column, in_one_direction(test, *figure.gbs), &figure});
  }
  return rates;
}

std::vector<const LinkTest*> gpu_pair_tests(const Result& result) {
  std::vector<const LinkTest*> tests;
  std::set<std::string_view> with_one_direction;
  for (const LinkTest& test : result.link_tests) {
    if (test.path != LinkTest::Path::gpu_to_gpu || pair_rates(test).empty()) continue;
    tests.push_back(&test);
    if (!test.sums_both_directions) with_one_direction.insert(test.source.file);
  }
  std::erase_if(tests, [&](const LinkTest* test) {
    return test->sums_both_directions && with_one_direction.contains(test->source.file);
  });
  return tests;
}

}  // namespace commroof::analysis
