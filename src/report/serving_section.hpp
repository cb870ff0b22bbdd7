#pragma once

#include "report/document.hpp"
#include "result/result.hpp"

namespace commroof::report {

/// Gives a report's title, such as "llama-3 at http://host:8000/v1/completions".
std::string describe_servers(const Result& result);

/// Adds a table for each server, and charts over the concurrency where there are several levels.
void add_serving_section(Document& document, const Result& result);

}  // namespace commroof::report
