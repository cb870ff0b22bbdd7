#pragma once

#include "result/result.hpp"

namespace commroof::study {

/// The finished steps of a study, a small result each, so that it can go on after any kind of end.
class Journal {
 public:
  /// `plan` is any text that differs between studies whose steps must not be mixed. Throws InputError if the
  /// folder holds another plan's steps and `starts_over` is false.
  Journal(std::string folder, const std::string& plan, bool starts_over);

  [[nodiscard]] std::optional<Result> find(const std::string& step) const;
  void keep(const std::string& step, const Result& result) const;

 private:
  std::string folder_;
};

}  // namespace commroof::study
