#pragma once

// Phrases and table cells that several parts of a report share.

#include "comparison/change.hpp"
#include "diagnosis/finding.hpp"
#include "report/document.hpp"
#include "result/result.hpp"
#include "util/text.hpp"

namespace commroof::report {

Callout callout_of(const diagnosis::Finding& finding);

/// "4 ranks sharing one NVIDIA H200, NCCL 2.30.7".
std::string describe_setup(const Run& run);

/// "Gen5 x16".
std::string describe_pcie(PcieLink link);
/// "18 × 26.562 GB/s".
std::string describe_nvlinks(const Gpu& gpu);

std::string format_whole(double value);
/// The mean number of calls in a step, to a tenth: "12", "0.5".
std::string format_calls(double calls);
/// "+3.2%".
std::string format_change(double change);
/// "-1.0% to +7.4%", or kUnknown.
std::string format_interval(const comparison::TimeChange& change);

std::string list_sizes(const std::vector<Bytes>& sizes);

template <class T, class Format>
std::string cell(const std::optional<T>& value, Format format) {
  return value ? std::string(format(*value)) : kUnknown;
}

template <class T>
std::string cell(const std::optional<T>& value) {
  return cell(value, [](const T& known) { return fmt::format("{}", known); });
}

}  // namespace commroof::report
