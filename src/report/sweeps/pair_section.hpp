#pragma once

#include "analysis/pairs.hpp"
#include "report/document.hpp"

namespace commroof::report {

/// "28 pairs of 8 hosts, NCCL 2.30.7".
std::string describe_pairs(const std::vector<analysis::Pair>& pairs);

/// The slowest pairs, and in full the matrix and every member's figures too. Nothing without pairs.
void add_pair_section(Document& document, const Result& result, bool in_full);

}  // namespace commroof::report
