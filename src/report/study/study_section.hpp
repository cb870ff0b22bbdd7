#pragma once

#include "report/document.hpp"
#include "report/sweeps/curves.hpp"

namespace commroof::report {

/// The arms of one collective that were measured and did what they were asked, in the study's order.
struct ArmGroup {
  std::string collective;
  std::vector<const SweepCurve*> curves;
};

struct StudyView {
  const StudyRecord& record;
  std::vector<ArmGroup> groups;
  bool in_full;
};

/// The answer to the study's question, and each arm against the first.
void add_study_section(Document& document, const Result& result, const std::vector<SweepCurve>& curves,
                       bool in_full);

// study_answers.cpp
void answer_question(Document& document, const StudyView& study);

// study_rivals.cpp: one arm against the fastest other, size by size.
void answer_algorithms(Document& document, const ArmGroup& group);
/// For each arm of the product's own all-reduce.
void answer_backends(Document& document, const ArmGroup& group);

std::string arm_of(const SweepCurve& curve);
/// The size asked for, or what rounding a rank's share made of it.
const Point* point_near(const SweepCurve& curve, Bytes bytes);

}  // namespace commroof::report
