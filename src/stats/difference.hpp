#pragma once

#include <optional>
#include <vector>

namespace commroof::stats {

struct Estimate {
  double value;
  double low;
  double high;
};

/// An estimate whose error follows Student's t.
struct Difference {
  double value = 0;
  double standard_error = 0;
  double freedom = 1;

  /// How far the estimate strays to one side with probability `tail`.
  [[nodiscard]] double reach(double tail) const;
  /// It misses the true value with probability `alpha`.
  [[nodiscard]] Estimate interval(double alpha) const;
};

/// The value that Student's t exceeds with probability `tail`.
double t_quantile(double freedom, double tail);

/// The mean of `b` less that of `a`, by Welch. A side of one value borrows the other's spread. Nothing if
/// both have one.
std::optional<Difference> welch_difference(const std::vector<double>& a, const std::vector<double>& b);

/// Lowers values far above their side's median to the edge of the others, since a spike would widen an
/// interval until it hid any change. Returns how many of `b` it lowered. A side of fewer than five values
/// gives no scale to trust, and then nothing changes.
int pull_in_spikes(std::vector<double>& a, std::vector<double>& b);

/// Welch's difference after spikes have been pulled in, with an interval that misses with probability
/// `alpha`.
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
