#include "serving/timing.hpp"

#include <algorithm>

namespace commroof::serving {
namespace {

constexpr Seconds kFasterThanAnyModel{50e-6};
/// A healthy stream can open with a few tokens: the bytes of one character, or a channel's header.
constexpr int kMaxOpeningTokens = 4;
/// A figure that may be further off than this is unknown.
constexpr double kTolerance = 0.05;

/// By that time, that many tokens had been made.
struct Milestone {
  Seconds time;
  std::int64_t tokens;
};
using Milestones = std::vector<Milestone>;

/// Events that a proxy held back arrive together, and only the last of them was fresh.
const Milestone& end_of_first_burst(const Milestones& milestones) {
  constexpr Seconds kLongestGapInBurst{0.5e-3};
  const Seconds mean_gap =
      (milestones.back().time - milestones.front().time) / static_cast<double>(milestones.size());
  const Seconds longest = std::clamp(mean_gap / 10, kFasterThanAnyModel, kLongestGapInBurst);
  const auto last = std::ranges::adjacent_find(
      milestones, [&](const Milestone& a, const Milestone& b) { return b.time - a.time >= longest; });
  return last == milestones.end() ? milestones.back() : *last;
}

/// Whether one wait between events holds a share of the stream's time that its tokens do not explain.
bool has_a_pause(const Milestones& milestones, Seconds per_token) {
  const Seconds longest = kTolerance * (milestones.back().time - milestones.front().time);
  return std::ranges::adjacent_find(milestones, [&](const Milestone& a, const Milestone& b) {
           return b.time - a.time > (per_token * static_cast<double>(b.tokens - a.tokens + 1)) + longest;
         }) != milestones.end();
}

/// Even a few tokens before the first text are too many where that came quickly.
bool is_much_of(Seconds first_arrival, std::int64_t tokens, Seconds per_token) {
  return per_token * static_cast<double>(tokens) > 0.2 * first_arrival;
}

ReplyTimes times_along(const Milestones& milestones) {
  const Milestone& first = end_of_first_burst(milestones);
  const Milestone& last = milestones.back();
  ReplyTimes times{.first_arrival = milestones.front().time,
                   .starts_late = first.tokens > kMaxOpeningTokens,
                   .last_token = last.time};
  if (last.tokens > first.tokens) {
    const Seconds each = (last.time - first.time) / static_cast<double>(last.tokens - first.tokens);
    if (each >= kFasterThanAnyModel) times.per_token = each;
    times.starts_late =
        times.starts_late || is_much_of(milestones.front().time, milestones.front().tokens - 1, each);
  }
  return times;
}

/// Tokens that no event accounts for may have been made before the first text.
void allow_for_unplaced(ReplyTimes& times, std::int64_t unplaced) {
  times.starts_late = times.starts_late || unplaced >= kMaxOpeningTokens ||
                      is_much_of(times.first_arrival.value(), unplaced, times.per_token.value_or(Seconds{}));
}

/// Empty unless the server counted the tokens in every event.
Milestones counted_by_server(const Transcript& transcript) {
  Milestones milestones;
  for (const Arrival& arrival : transcript.arrivals) {
    const std::int64_t before = milestones.empty() ? 0 : milestones.back().tokens;
    if (arrival.words > 0 && arrival.count < std::max<std::int64_t>(before, 1)) return {};
    if (arrival.count > before) milestones.push_back({arrival.time, *arrival.count});
  }
  // A count that never rises is not a running one.
  return milestones.size() > 1 ? milestones : Milestones{};
}

/// Counts tokens from the text: an event has at least one for each of its words.
class TextCount {
 public:
  explicit TextCount(const Transcript& transcript) : transcript_(transcript) {
    for (const Arrival& arrival : transcript.arrivals) {
      words_ += arrival.words;
      texts_ += arrival.words > 0 ? 1 : 0;
      if (arrival.words == 0) ++(texts_ == 0 ? leading_blanks_ : later_blanks_);
    }
  }

  [[nodiscard]] ReplyTimes times() const {
    if (!transcript_.usage.output_tokens) return without_total();
    const std::int64_t total = *transcript_.usage.output_tokens;
    const std::int64_t reasoning = transcript_.shows_reasoning ? 0 : transcript_.usage.reasoning_tokens;
    if (texts_ == 0) return without_text(total);
    // Words leave no room for the reasoning if it was streamed as plain text, or if a token holds several.
    return words_ + reasoning > total ? with_more_words_than(total)
                                      : with_room_for_words(total - reasoning, reasoning);
  }

 private:
  /// From the first event with text on. Empty events before it may be mere openings, so none is timed.
  template <class Tokens>
  [[nodiscard]] Milestones milestones(std::int64_t before, Tokens tokens_in) const {
    Milestones milestones;
    for (const Arrival& arrival : transcript_.arrivals) {
      const std::int64_t tokens = milestones.empty() && arrival.words == 0 ? 0 : tokens_in(arrival);
      if (tokens > 0) milestones.push_back({arrival.time, before += tokens});
    }
    return milestones;
  }

  [[nodiscard]] ReplyTimes without_total() const {
    if (texts_ == 0) return {};
    // Chinese and Japanese have no spaces between words, and a token of theirs has up to two characters.
    constexpr int kBytesPerToken = 6;
    ReplyTimes times = times_along(milestones(
        0, [](const Arrival& arrival) { return std::max(arrival.words, arrival.bytes / kBytesPerToken); }));
    times.per_token.reset();
    times.starts_late = times.starts_late || leading_blanks_ >= kMaxOpeningTokens;
    return times;
  }

  /// A model with random weights can make nothing but special tokens.
  [[nodiscard]] ReplyTimes without_text(std::int64_t total) const {
    if (leading_blanks_ != total) return {.last_token = transcript_.finish};
    Milestones milestones;
    for (const Arrival& arrival : transcript_.arrivals)
      milestones.push_back({arrival.time, std::ssize(milestones) + 1});
    return times_along(milestones);
  }

  /// The words say nothing then, and only a stream of one token an event can be timed.
  [[nodiscard]] ReplyTimes with_more_words_than(std::int64_t total) const {
    ReplyTimes times = times_along(milestones(0, [](const Arrival& arrival) { return arrival.words > 0; }));
    allow_for_unplaced(times, total - texts_ - (transcript_.has_stop_token ? 1 : 0));
    if (static_cast<double>(std::abs(total - texts_)) > kTolerance * static_cast<double>(total))
      times.per_token.reset();
    return times;
  }

  [[nodiscard]] ReplyTimes with_room_for_words(std::int64_t streamed, std::int64_t hidden) const {
    // Special tokens and parts of a character have empty text, but so have keep-alive events.
    const bool blanks_are_tokens = words_ + later_blanks_ <= streamed;
    const std::int64_t missing = streamed - words_ - (blanks_are_tokens ? later_blanks_ : 0);
    const std::int64_t leading = std::min(missing, leading_blanks_);
    const Milestones known = milestones(hidden + leading, [&](const Arrival& arrival) {
      return std::max(arrival.words, blanks_are_tokens ? 1 : 0);
    });
    ReplyTimes times = times_along(known);
    // Hidden reasoning was taken to come first, but it can follow a preamble.
    if (hidden > 0 && times.per_token &&
        (has_a_pause(known, *times.per_token) ||
         *times.per_token * static_cast<double>(hidden) > known.front().time * (1 + kTolerance)))
      times.per_token.reset();
    // These may lie anywhere: within the words, before the first event or after the last.
    const std::int64_t unplaced = missing - leading - (transcript_.has_stop_token ? 1 : 0);
    allow_for_unplaced(times, unplaced);
    const std::int64_t timed = known.back().tokens - end_of_first_burst(known).tokens;
    if (static_cast<double>(unplaced) <= kTolerance * static_cast<double>(timed)) return times;
    times.per_token.reset();
    if (transcript_.finish > known.back().time * (1 + kTolerance)) times.last_token.reset();
    return times;
  }

  const Transcript& transcript_;
  std::int64_t words_ = 0;
  std::int64_t texts_ = 0;  ///< Events with text.
  std::int64_t leading_blanks_ = 0;
  std::int64_t later_blanks_ = 0;
};

}  // namespace

ReplyTimes times_of(const Transcript& transcript) {
  const Milestones counted = counted_by_server(transcript);
  return counted.empty() ? TextCount(transcript).times() : times_along(counted);
}

}  // namespace commroof::serving
