#pragma once

#include <cstring>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace commroof::bootstrap {

/// One member's view of a set of processes or threads. All members make the same calls in the same order.
class Group {
 public:
  Group(int rank, int size) : rank_(rank), size_(size) {}
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  virtual ~Group() = default;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  /// Every member's bytes, in rank order.
  virtual std::vector<std::string> all_gather(std::string_view mine) = 0;
  virtual void barrier() { all_gather({}); }
  /// Whether the members leave a barrier within microseconds of each other.
  [[nodiscard]] virtual bool has_sharp_barrier() const { return true; }
  /// Ends the membership after success. A failing member just exits: leaving could wait forever.
  virtual void leave() {}

 private:
  int rank_;
  int size_;
};

template <class T>
  requires std::is_trivially_copyable_v<T>
std::vector<std::vector<T>> all_gather_lists(Group& group, std::span<const T> mine) {
  std::vector<std::vector<T>> lists;
  for (const std::string& bytes :
       group.all_gather({reinterpret_cast<const char*>(mine.data()), mine.size_bytes()})) {
    std::vector<T>& list = lists.emplace_back(bytes.size() / sizeof(T));
    if (!list.empty()) std::memcpy(list.data(), bytes.data(), list.size() * sizeof(T));
  }
  return lists;
}

template <class T>
std::vector<T> all_gather_values(Group& group, const T& mine) {
  std::vector<T> values;
  for (const std::vector<T>& list : all_gather_lists(group, std::span(&mine, 1)))
    values.push_back(list.at(0));
  return values;
}

}  // namespace commroof::bootstrap
