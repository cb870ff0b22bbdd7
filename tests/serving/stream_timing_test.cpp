// The times that a stream shows. In every case the first token is made after 200 ms, and another every 10 ms.

#include "serving/reply_stats.hpp"
#include "support/process.hpp"
#include "support/property.hpp"

namespace commroof::test {
namespace {

Seconds when_made(int token) { return Seconds(0.19 + (0.01 * token)); }

/// An event with one word for each of the tokens from `first` to `last`.
serving::Transcript one_token_each(int first, int last) {
  serving::Transcript transcript{.finish = when_made(last), .usage = {.output_tokens = last}};
  for (int token = first; token <= last; ++token) transcript.arrivals.push_back({when_made(token), 1});
  return transcript;
}

/// TTFT, TPOT and latency in ms.
std::string figures_of(const serving::Transcript& transcript) {
  const serving::ReplyTimes times = serving::times_of(transcript);
  const auto ms = [](std::optional<Seconds> time) {
    return time ? fmt::format("{:.1f}", time->count() * 1e3) : "?";
  };
  return fmt::format("{} {} {}", times.starts_late ? "?" : ms(times.first_arrival), ms(times.per_token),
                     ms(times.last_token));
}

TEST(StreamTimes, IgnoreEmptyEventsThatAreNoTokens) {
  serving::Transcript transcript = one_token_each(1, 32);
  EXPECT_EQ(figures_of(transcript), "200.0 10.0 510.0");
  transcript.arrivals.insert(transcript.arrivals.begin(), {Seconds(0.001), 0});
  transcript.arrivals.push_back({Seconds(0.8), 0});
  transcript.finish = Seconds(0.9);
  EXPECT_EQ(figures_of(transcript), "200.0 10.0 510.0");
}

TEST(StreamTimes, CountEmptyEventsThatAreTokens) {
  serving::Transcript transcript = one_token_each(1, 32);
  for (const std::size_t token : {5U, 6U, 30U, 31U}) transcript.arrivals.at(token).words = 0;
  EXPECT_EQ(figures_of(transcript), "200.0 10.0 510.0");
  for (serving::TokenEvent& arrival : transcript.arrivals) arrival.words = 0;
  EXPECT_EQ(figures_of(transcript), "200.0 10.0 510.0");
}

TEST(StreamTimes, LeaveOutAStopTokenThatIsNeverSent) {
  serving::Transcript transcript = one_token_each(1, 4);
  transcript.usage.output_tokens = 5;
  EXPECT_EQ(figures_of(transcript), "200.0 ? 230.0");
  transcript.has_stop_token = true;
  EXPECT_EQ(figures_of(transcript), "200.0 10.0 230.0");
}

TEST(StreamTimes, GiveNoTtftAfterHiddenReasoningAndATpotOnlyIfItIsCounted) {
  serving::Transcript transcript = one_token_each(25, 32);
  EXPECT_EQ(figures_of(transcript), "? ? 510.0");
  transcript.usage.reasoning_tokens = 24;
  EXPECT_EQ(figures_of(transcript), "? 10.0 510.0");
}

TEST(StreamTimes, CountReasoningThatIsStreamedOnce) {
  serving::Transcript transcript = one_token_each(1, 32);
  transcript.usage.reasoning_tokens = 24;
  EXPECT_EQ(figures_of(transcript), "200.0 10.0 510.0");
}

TEST(StreamTimes, OfChunksNeedTheirWordsOrTheServerToCountTheTokens) {
  serving::Transcript transcript{.arrivals = {{when_made(16), 16}, {when_made(32), 16}},
                                 .usage = {.output_tokens = 32}};
  EXPECT_EQ(figures_of(transcript), "? 10.0 510.0");
  transcript.arrivals = {{when_made(16), 12}, {when_made(32), 11}};
  EXPECT_EQ(figures_of(transcript), "? ? 510.0");
  transcript.arrivals = {{when_made(1), 1, 1}, {when_made(16), 12, 16}, {when_made(32), 11, 32}};
  EXPECT_EQ(figures_of(transcript), "200.0 10.0 510.0");
  transcript.arrivals = {{when_made(32), 25, 32}};
  EXPECT_EQ(figures_of(transcript), "? ? 510.0");
}

TEST(StreamTimes, StartAfterTheEventsThatAProxyHeldBack) {
  serving::Transcript transcript = one_token_each(1, 32);
  for (std::size_t i = 0; i < 16; ++i) transcript.arrivals[i].time = when_made(16);
  EXPECT_EQ(figures_of(transcript), "? 10.0 510.0");
}

RC_GTEST_PROP(StreamTimes, AreTrueOrUnknownHoweverTokensAreGroupedOrHidden, ()) {
  const bool has_counts = *rc::gen::arbitrary<bool>();
  const int largest = *rc::gen::element(1, 2, 5, 20);
  const int hidden = *rc::gen::element(0, 0, 3, 40);
  const int tokens_a_word = *rc::gen::element(1, 1, 2, 9);
  serving::Transcript transcript;
  if (*rc::gen::arbitrary<bool>()) transcript.arrivals.push_back({Seconds(0.001), 0});
  int made = hidden;
  for (int events = *rc::gen::inRange(1, 60); events > 0; --events) {
    const int tokens = *rc::gen::inRange(1, largest + 1);
    made += tokens;
    transcript.arrivals.push_back({when_made(made), std::max(tokens / tokens_a_word, 1),
                                   has_counts ? std::optional(made) : std::nullopt});
  }
  transcript.usage = {.output_tokens = made, .reasoning_tokens = *rc::gen::element(0, hidden)};
  transcript.finish = when_made(made + *rc::gen::element(0, 30));
  const serving::ReplyTimes times = serving::times_of(transcript);
  if (times.per_token) RC_ASSERT(std::abs((times.per_token->count() / 0.01) - 1) < 0.051);
  RC_ASSERT(times.last_token.value_or(when_made(made)) == when_made(made));
  RC_ASSERT(times.first_arrival >= when_made(1));
  RC_ASSERT(times.starts_late || times.first_arrival <= when_made(7));
  if (has_counts && transcript.arrivals.size() > 2) RC_ASSERT(times.per_token && times.last_token);
}

serving::Chunk chunk_with(std::string_view choice) {
  return serving::parse_chunk(fmt::format(R"({{"choices":[{{{}}}]}})", choice)).value();
}

TEST(StreamEvents, HaveTextInAnyKindOfDelta) {
  for (const auto& [choice, words] : {std::pair{R"("text":"\n")", 1},
                                      {R"("delta":{"role":"assistant","content":"two words"})", 2},
                                      {R"("delta":{"reasoning":"hm","reasoning_content":"hm"})", 1},
                                      {R"("delta":{"tool_calls":[{"function":{"arguments":"{"}}]})", 1},
                                      {R"("delta":{"content":""})", 0}})
    EXPECT_EQ(chunk_with(choice).words, words) << choice;
}

TEST(StreamEvents, ThatOpenOrCloseAStreamAreNeverTokens) {
  EXPECT_TRUE(chunk_with(R"("text":"","finish_reason":null)").is_blank);
  for (const char* choice : {R"("delta":{"role":"assistant","content":""})",
                             R"("text":"","finish_reason":"stop")", R"("delta":{})"})
    EXPECT_FALSE(chunk_with(choice).is_blank) << choice;
}

TEST(StreamEvents, CountReasoningThatIsReportedBesideTheCompletion) {
  const auto output = [](int total) {
    return serving::parse_chunk(
               fmt::format(R"({{"usage":{{"prompt_tokens":10,"completion_tokens":8,"total_tokens":{},
        "completion_tokens_details":{{"reasoning_tokens":5}}}}}})",
                           total))
        .value()
        .usage.output_tokens;
  };
  EXPECT_EQ(output(18), 8);
  EXPECT_EQ(output(23), 13);
}

TEST(StreamEvents, SurviveAByteOrderMarkThatComesInPieces) {
  serving::StreamedReply reply(Seconds::zero(), 8);
  reply.receive(200, "\xEF\xBB");
  reply.receive(200,
                "\xBF"
                R"(data: {"choices":[{"text":"a"}]})"
                "\n\n");
  EXPECT_EQ(reply.transcript().arrivals.size(), 1);
}

TEST(StreamTally, HasNoThroughputIfTheServerStoodIdleBetweenRequests) {
  serving::StreamedReply reply(Seconds::zero(), 8);
  reply.receive(200, R"(data: {"choices":[{"text":"a"}],"usage":{"completion_tokens":1}})"
                     "\n\ndata: [DONE]\n\n");
  reply.end({serving::HttpOutcome::Kind::whole, 200});
  for (const Seconds pause : {Seconds(0), Seconds(1000)}) {
    serving::ReplyStats replies({});
    replies.add(reply, Seconds(1), Seconds(1) + pause);
    EXPECT_EQ(replies.point(1).tok_s.has_value(), pause == Seconds(0));
  }
}

TEST(StreamTimes, GiveNoTpotIfHiddenReasoningFollowsAPreamble) {
  serving::Transcript transcript = one_token_each(12, 64);
  transcript.arrivals.insert(transcript.arrivals.begin(), {when_made(1), 1});
  transcript.usage.reasoning_tokens = 10;
  EXPECT_EQ(figures_of(transcript), "? ? 830.0");
}

TEST(StreamTimes, GiveNoTtftIfUncountedHiddenTokensAreFewBesideTheReply) {
  EXPECT_EQ(figures_of(one_token_each(7, 128)), "? 10.0 1470.0");
}

TEST(StreamTimes, GiveNoTtftIfTheFirstChunkIsALongTextWithoutSpaces) {
  serving::Transcript transcript{.arrivals = {{when_made(16), 1, {}, 48}, {when_made(32), 1, {}, 48}}};
  EXPECT_EQ(figures_of(transcript), "? ? 510.0");
}

TEST(StreamTimes, GiveNoFigureIfTokensOfSeveralWordsFollowHiddenReasoning) {
  serving::Transcript transcript = one_token_each(17, 32);
  for (serving::TokenEvent& arrival : transcript.arrivals) arrival.words = 2;
  transcript.usage.reasoning_tokens = 16;
  EXPECT_EQ(figures_of(transcript), "? ? 510.0");
}

TEST(StreamTimes, GiveNoTtftIfAFewHiddenTokensAreMuchOfIt) {
  const serving::Transcript counted{.arrivals = {{Seconds(0.13), 1, 4}, {Seconds(0.16), 1, 5}},
                                    .usage = {.output_tokens = 5}};
  EXPECT_EQ(figures_of(counted), "? 30.0 160.0");
  serving::Transcript uncounted = one_token_each(1, 32);
  uncounted.usage = {};
  for (std::size_t token = 0; token < 16; ++token) uncounted.arrivals[token].words = 0;
  EXPECT_EQ(figures_of(uncounted), "? ? 510.0");
}

}  // namespace
}  // namespace commroof::test
