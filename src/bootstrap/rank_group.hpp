#pragma once

#include <cstring>
#include <span>
#include <type_traits>

#include "util/text.hpp"

namespace commroof::bootstrap {

/// One rank's view of a set of processes or threads. All ranks make the same calls in the same order.
class RankGroup {
 public:
  RankGroup(int rank, int size) : rank_(rank), size_(size) {}
  RankGroup(const RankGroup&) = delete;
  RankGroup& operator=(const RankGroup&) = delete;
  virtual ~RankGroup() = default;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  /// Returns every rank's bytes, in rank order.
  virtual Strings all_gather(std::string_view mine) = 0;
  virtual void barrier() { all_gather({}); }
  /// Whether the ranks leave a barrier within microseconds of each other.
  [[nodiscard]] virtual bool has_low_skew_barrier() const { return true; }
  /// Call it only after success. A rank that fails just exits, since leaving could wait forever.
  virtual void leave() {}

 private:
  int rank_;
  int size_;
};

template <class T>
  requires std::is_trivially_copyable_v<T>
std::vector<std::vector<T>> all_gather_lists(RankGroup& group, std::span<const T> mine) {
  std::vector<std::vector<T>> lists;
  for (const std::string& bytes :
       group.all_gather({reinterpret_cast<const char*>(mine.data()), mine.size_bytes()})) {
    std::vector<T>& list = lists.emplace_back(bytes.size() / sizeof(T));
    if (!list.empty()) std::memcpy(list.data(), bytes.data(), list.size() * sizeof(T));
  }
  return lists;
}

template <class T>
std::vector<T> all_gather_values(RankGroup& group, const T& mine) {
  std::vector<T> values;
  for (const std::vector<T>& list : all_gather_lists(group, std::span(&mine, 1)))
    values.push_back(list.at(0));
  return values;
}

}  // namespace commroof::bootstrap
