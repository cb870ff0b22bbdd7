#pragma once

#include "result/result.hpp"

namespace commroof::study {

/// Saves each finished step of a study as a small result, so that the study can resume after a crash.
class Journal {
 public:
  /// `plan` is any text that differs between studies whose steps must not be mixed. Throws InputError if the
  /// folder holds another plan's steps and `starts_over` is false.
  Journal(std::string folder, const std::string& plan, bool starts_over);

  [[nodiscard]] std::optional<Result> find(const std::string& step) const;
  void save(const std::string& step, const Result& result) const;

 private:
  std::string folder_;
};

}  // namespace commroof::study
