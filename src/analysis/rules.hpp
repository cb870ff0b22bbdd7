#pragma once

#include "analysis/finding.hpp"

/// Each rule adds what it finds. finding.cpp lists them in the order in which they rank.
namespace commroof::analysis::rules {

void wrong_results(const Result& result, Findings& findings);
void run_aborted(const Result& result, Findings& findings);
void busy_machine(const Result& result, Findings& findings);
void throttled(const Result& result, Findings& findings);
void medium_without_links(const Result& result, Findings& findings);
void chosen_conditions(const Result& result, Findings& findings);

}  // namespace commroof::analysis::rules
