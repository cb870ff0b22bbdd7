#pragma once

// These are the JSON keys of a study's record. Add keys, but never rename or remove one.

#include "result/study.hpp"
#include "util/json.hpp"

namespace commroof {

void describe_fields(auto& field, Is<Repeat> auto& repeat) {
  field("started_unix_s", repeat.started_s);
  field("cpu_busy_percent", repeat.cpu_busy_percent);
  field("gpu_processes", repeat.gpu_processes);
}

void describe_fields(auto& field, Is<ArmState> auto& arm) {
  field("name", arm.name);
  field("collective", arm.collective);
  field("status", arm.status);
  field("remark", arm.remark);
}

void describe_fields(auto& field, Is<NamedSize> auto& size) {
  field("name", size.name);
  field("bytes", size.bytes);
}

void describe_fields(auto& field, Is<StudyRecord> auto& study) {
  field("name", study.name);
  field("question", study.kind);
  field("repeats", study.repeats);
  field("named_sizes", study.named_sizes);
  field("arms", study.arms);
}

}  // namespace commroof
