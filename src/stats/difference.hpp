#pragma once

#include <optional>
#include <vector>

namespace commroof::stats {

struct Estimate {
  double value;
  double low;
  double high;
};

/// The mean of `b` less that of `a`, with an interval that misses with probability `alpha`: Welch's, after
/// upward spikes have been pulled in to the edge of the others. A side of one value borrows the other's
/// spread. Nothing if both have one.
std::optional<Estimate> difference_of_means(std::vector<double> a, std::vector<double> b, double alpha);

/// The same for values that come in pairs, which share what would otherwise be noise. Nothing for one pair.
std::optional<Estimate> difference_of_pairs(const std::vector<double>& a, std::vector<double> b,
                                            double alpha);

/// The slope of y over x by least squares, with such an interval. Nothing for fewer than three points.
std::optional<Estimate> slope_of(const std::vector<double>& x, const std::vector<double>& y, double alpha);

double mean(const std::vector<double>& values);
/// Of at least two values.
double standard_deviation(const std::vector<double>& values);

}  // namespace commroof::stats
