#pragma once

#include <map>

#include "util/text.hpp"

namespace commroof::report {

/// Says each sentence once. Those with the same start and end are merged, with a list of what lies between.
class MergedSentences {
 public:
  void add(const std::string& start, const std::string& item = "", const std::string& end = "") {
    const std::pair frame(start, end);
    if (!items_.contains(frame)) frames_.push_back(frame);
    add_unique(items_[frame], item);
  }

  [[nodiscard]] Strings sentences(const Strings& appended = {}) const {
    Strings all;
    for (const auto& frame : frames_)
      all.push_back(frame.first + join_in_prose(items_.at(frame)) + frame.second);
    all.insert(all.end(), appended.begin(), appended.end());
    return all;
  }

 private:
  std::vector<std::pair<std::string, std::string>> frames_;
  std::map<std::pair<std::string, std::string>, Strings> items_;
};

}  // namespace commroof::report
