#pragma once

#include "report/document.hpp"
#include "result/result.hpp"

namespace commroof::report {

/// "Self-test: 9 passed, 2 skipped", and what it ran on.
std::string describe_self_tests(const Result& result);

/// Adds the table of self-tests and the reasons for those that were skipped, if the result has any.
void add_self_test_section(Document& document, const Result& result);

}  // namespace commroof::report
