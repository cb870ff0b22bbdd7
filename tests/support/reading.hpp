#pragma once

#include <gmock/gmock.h>

#include "readers/formats.hpp"
#include "readers/inputs.hpp"

namespace commroof::test {

/// Reads texts as if they were files with these names.
inline Result read_texts(const std::vector<std::pair<std::string, std::string>>& files,
                         const readers::RunDefaults& given = {}) {
  std::vector<readers::ParsedFile> parsed;
  parsed.reserve(files.size());
  for (const auto& [name, text] : files) parsed.push_back(readers::read_input({name, text}));
  return readers::combine(std::move(parsed), given);
}

inline Result read_text(const std::string& text, const readers::RunDefaults& given = {}) {
  return read_texts({{"log", text}}, given);
}

/// Matches a note on unread input that names all of these facts, such as its line.
inline auto unread_note(const auto&... facts) {
  return ::testing::AllOf(::testing::Field(&Note::id, std::string(name_of(NoteId::unread_input))),
                          ::testing::Field(&Note::text, ::testing::HasSubstr(facts))...);
}

/// Matches a function that throws an InputError which names all of these facts.
inline auto refuses_naming(const auto&... facts) {
  return ::testing::ThrowsMessage<InputError>(::testing::AllOf(::testing::_, ::testing::HasSubstr(facts)...));
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

/// A made-up all-reduce table of nccl-tests.
struct MadeUpLog {
  Strings hosts{"node1"};
  int gpus_per_host = 8;
  std::string gpu = "NVIDIA A100-SXM4-80GB";
  double busbw_gbs = 232;
  Bytes largest = 8 * kGiB;
  Strings debug{};  ///< Messages of the first host's GPU 0.

  [[nodiscard]] std::string text() const {
    const int ranks = gpus_per_host * static_cast<int>(hosts.size());
    std::string log =
        fmt::format("# nThread 1 nGpus 1 minBytes 1048576 maxBytes {} step: 2(factor) iters: 20\n", largest);
    for (int rank = 0; rank < ranks; ++rank) {
      log += fmt::format("#  Rank {} Group 0 Pid {} on {} device {} [0x1{}] {}\n", rank, 100 + rank,
                         hosts.at(static_cast<std::size_t>(rank / gpus_per_host)), rank % gpus_per_host,
                         rank % gpus_per_host, gpu);
    }
    for (const std::string& message : debug)
      log += fmt::format("{}:100:101 [0] NCCL INFO {}\n", hosts.front(), message);
    log += "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n";
    const double factor = 2.0 * (ranks - 1) / ranks;
    for (Bytes size = kMiB; size <= largest; size *= 2) {
      const double time = 100 + (static_cast<double>(size) * factor / busbw_gbs / 1e3);
      const double algbw = bandwidth_gbs(size, time);
      log += fmt::format(
          "{0:12}  {1:12}  float  sum  -1  {2:.1f}  {3:.2f}  {4:.2f}  0  {2:.1f}  {3:.2f}  {4:.2f}  0\n",
          size, size / 4, time, algbw, algbw * factor);
    }
    return log + "# Out of bounds values : 0 OK\n";
  }
};

}  // namespace commroof::test
