#pragma once

#include "report/document.hpp"

namespace commroof::report {

/// "llama-3 at http://host:8000/v1/completions", or the file that it was read from.
std::string describe_serving(const ServingRun& run);

/// A table for each server, and charts over the concurrency where there are several levels.
void add_serving_section(Document& document, const Result& result);

}  // namespace commroof::report
