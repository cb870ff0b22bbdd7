#include "stats/difference.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

#include "stats/quantiles.hpp"

namespace commroof::stats {
namespace {

double count_of(const std::vector<double>& values) { return static_cast<double>(values.size()); }

}  // namespace

double t_quantile(double freedom, double tail) {
  // Boost would otherwise work in long double, which is several times slower.
  using InDouble = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return boost::math::quantile(
      boost::math::complement(boost::math::students_t_distribution<double, InDouble>(freedom), tail));
}

double Difference::reach(double tail) const { return standard_error * t_quantile(freedom, tail); }

Estimate Difference::interval(double alpha) const {
  const double half = reach(alpha / 2);
  return {value, value - half, value + half};
}

int pull_in_spikes(std::vector<double>& a, std::vector<double>& b) {
  constexpr std::size_t kMinValues = 5;
  constexpr double kReach = 3;  // Times the upper quartile of the distances: about 3.5 standard deviations.
  if (std::min(a.size(), b.size()) < kMinValues) return 0;
  const std::array<double, 2> centres{median(a), median(b)};
  std::vector<double> distances;
  distances.reserve(a.size() + b.size());
  for (const double value : a) distances.push_back(std::abs(value - centres[0]));
  for (const double value : b) distances.push_back(std::abs(value - centres[1]));
  const double reach = kReach * quantile(distances, 0.75);
  if (!(reach > 0)) return 0;
  const auto spikes = std::ranges::count_if(b, [&](double value) { return value > centres[1] + reach; });
  for (double& value : a) value = std::min(value, centres[0] + reach);
  for (double& value : b) value = std::min(value, centres[1] + reach);
  return static_cast<int>(spikes);
}

double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / count_of(values);
}

double standard_deviation(const std::vector<double>& values) {
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return std::sqrt(squares / (count_of(values) - 1));
}

std::optional<Difference> welch_difference(const std::vector<double>& a, const std::vector<double>& b) {
  if (a.size() < 2 && b.size() < 2) return std::nullopt;
  const double difference = mean(b) - mean(a);
  if (a.size() < 2 || b.size() < 2) {
    const std::vector<double>& many = a.size() < 2 ? b : a;
    return Difference{difference, standard_deviation(many) * std::sqrt(1 + (1 / count_of(many))),
                      count_of(many) - 1};
  }
  const double of_a = std::pow(standard_deviation(a), 2) / count_of(a);
  const double of_b = std::pow(standard_deviation(b), 2) / count_of(b);
  const double squares = (of_a * of_a / (count_of(a) - 1)) + (of_b * of_b / (count_of(b) - 1));
  const double freedom = squares > 0 ? std::pow(of_a + of_b, 2) / squares : 1;
  return Difference{difference, std::sqrt(of_a + of_b), freedom};
}

std::optional<Estimate> difference_of_means(std::vector<double> a, std::vector<double> b, double alpha) {
  pull_in_spikes(a, b);
  const auto difference = welch_difference(a, b);
  return difference ? std::optional(difference->interval(alpha)) : std::nullopt;
}

std::optional<Estimate> difference_of_pairs(const std::vector<double>& a, std::vector<double> b,
                                            double alpha) {
  if (b.size() < 2) return std::nullopt;
  std::ranges::transform(b, a, b.begin(), std::minus{});
  return Difference{mean(b), standard_deviation(b) / std::sqrt(count_of(b)), count_of(b) - 1}.interval(alpha);
}

std::optional<Estimate> slope_of(const std::vector<double>& x, const std::vector<double>& y, double alpha) {
  if (x.size() < 3) return std::nullopt;
  const double x_centre = mean(x);
  const double y_centre = mean(y);
  double spread = 0;
  double product = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    spread += (x[i] - x_centre) * (x[i] - x_centre);
    product += (x[i] - x_centre) * (y[i] - y_centre);
  }
  if (!(spread > 0)) return std::nullopt;
  const double slope = product / spread;
  double residuals = 0;
  for (std::size_t i = 0; i < x.size(); ++i)
    residuals += std::pow(y[i] - y_centre - (slope * (x[i] - x_centre)), 2);
  const double freedom = count_of(x) - 2;
  return Difference{slope, std::sqrt(residuals / freedom / spread), freedom}.interval(alpha);
}

}  // namespace commroof::stats
