#pragma once

#include "report/study/arm_comparison.hpp"

namespace commroof::report {

/// Adds the tables of the study's kind, and then compares each arm with the first.
void add_study_section(Document& document, const Result& result, const std::vector<SweepCurve>& curves,
                       bool in_full);

// These are defined in built_in_studies.cpp.
void add_library_tables(Document& document, const std::vector<ArmGroup>& groups, bool in_full);
void add_scaling_table(Document& document, const ArmGroup& group);
void add_latency_tables(Document& document, const ArmGroup& group, const StudyRecord& record);
void add_symmetric_table(Document& document, const ArmGroup& group);
void add_stability(Document& document, const SweepCurve& curve);

/// Finds the point of that size, or of a slightly smaller one that rounding a rank's share made of it.
const Point* point_near(const SweepCurve& curve, Bytes bytes);

}  // namespace commroof::report
