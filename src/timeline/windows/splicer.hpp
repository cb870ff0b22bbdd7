#pragma once

#include <map>

#include "timeline/windows/matched_window.hpp"

namespace commroof::timeline {

/// Appends the steps of windows to timelines, all on one clock that begins at 0.
class Splicer {
 public:
  explicit Splicer(Timelines& timelines) : timelines_(timelines) {}

  /// A window without steps is appended whole.
  void append(const MatchedWindow& window);
  std::vector<Channel> take_channels();

 private:
  /// For each rank and call of a window, where it has gone.
  using NewPlaces = std::vector<std::vector<std::optional<std::size_t>>>;

  void append_events(const MatchedWindow& window, Interval time, bool is_last, NewPlaces& places);
  void append_channel(const Channel& channel, const NewPlaces& places);

  Timelines& timelines_;
  Nanos end_ = 0;
  std::map<std::tuple<std::string, std::vector<std::size_t>, bool, bool, const CommKernel*>, Channel>
      channels_;
};

}  // namespace commroof::timeline
