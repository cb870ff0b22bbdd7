#include "support/simulated_recordings.hpp"

#include <cmath>
#include <random>

namespace commroof::test {
namespace {

class RecordingWriter {
 public:
  RecordingWriter(const SimulatedRecordings& job, int rank) : job_(job), error_us_(job.clock_error_us(rank)) {
    text = fmt::format(
        "commroof recording 1\nprocess 1800000000000000000 {} {} {} node{}\ngpu 0 uuid{} NVIDIA H100 80GB "
        "HBM3\n"
        "comm 0 {} 0 {} {} 1 -\nname 0 gemm\nname 1 ncclDevKernel_AllReduce_Sum_bf16_RING_LL\nname 2 "
        "sample\nname 3 rare\n",
        100 + rank, rank, job.ranks, rank, rank, job.communicator, rank, job.ranks);
    for (int layer = 0; job.in_graph && layer < job.layers; ++layer)
      text +=
          fmt::format("captured 1 {} 0 {} AllReduce ncclBfloat16 8192 0 0 0\n", (2 * layer) + 1, layer + 1);
    for (const auto& [from, until] : job.windows)
      text += fmt::format("recorded {:.0f} {:.0f}\n", from * 1000, until * 1000);
  }

  void launch(double time_us) {
    ++correlation_;
    is_recorded_ = std::ranges::any_of(job_.windows, [&](const auto& window) {
      return time_us + error_us_ >= window.first && time_us + error_us_ < window.second;
    });
    if (is_recorded_) text += fmt::format("l {} 1 {}\n", on_own_clock(time_us), correlation_);
  }

  void run(int name, double start_us, double end_us, std::optional<int> node) {
    const bool is_replayed = job_.in_graph && node;
    if (!is_replayed) launch(start_us - 5);
    const int sequence = name == 1 ? calls_++ : 0;
    if (!is_recorded_) return;
    text += fmt::format("k {} {} 0 7 {} {} {} {}\n", on_own_clock(start_us),
                        std::llround((end_us - start_us) * 1000), correlation_, name, is_replayed ? 2 : 0,
                        is_replayed ? *node : 0);
    if (name == 1 && !is_replayed) {
      text += fmt::format("call {} {} 1 {} 0 {} AllReduce ncclBfloat16 8192 0 0 0\n",
                          on_own_clock(start_us - 6), on_own_clock(start_us - 4), sequence, sequence + 1);
    }
  }

  std::string text;

 private:
  [[nodiscard]] std::int64_t on_own_clock(double time_us) const {
    return std::llround((time_us + error_us_) * 1000);
  }

  const SimulatedRecordings& job_;
  double error_us_;
  int correlation_ = 0;
  int calls_ = 0;
  bool is_recorded_ = false;
};

}  // namespace

Strings SimulatedRecordings::files() const {
  std::mt19937 random(seed);
  const auto jitter = [&](double most_us) { return std::uniform_real_distribution(0.0, most_us)(random); };
  std::vector<RecordingWriter> writers;
  writers.reserve(static_cast<std::size_t>(ranks));
  for (int rank = 0; rank < ranks; ++rank) writers.emplace_back(*this, rank);
  double now = 0;
  for (int step = 0; step < steps; ++step) {
    now += 50 + jitter(30);
    std::vector<double> ready;
    for (RecordingWriter& writer : writers) {
      ready.push_back(now + late_us(static_cast<int>(ready.size()), step));
      writer.launch(ready.back() - 5);
    }
    for (int layer = 0; layer < layers; ++layer) {
      for (std::size_t rank = 0; rank < writers.size(); ++rank) {
        const double start = std::exchange(ready[rank], ready[rank] + 195 + jitter(10));
        writers[rank].run(0, start, ready[rank], 2 * layer);
      }
      now = std::ranges::max(ready) + 10;
      for (std::size_t rank = 0; rank < writers.size(); ++rank)
        writers[rank].run(1, std::exchange(ready[rank], now), now, (2 * layer) + 1);
    }
    const bool is_rare = rare_kernel.first > 0 && step % rare_kernel.first == 0;
    for (RecordingWriter& writer : writers) {
      writer.run(2, now, now + 40, std::nullopt);
      if (is_rare) writer.run(3, now + 40, now + 40 + rare_kernel.second, std::nullopt);
    }
    now += 40 + (is_rare ? rare_kernel.second : 0);
  }
  Strings texts;
  for (RecordingWriter& writer : writers) texts.push_back(std::move(writer.text));
  return texts;
}

Result read_recordings(const Strings& files) {
  std::vector<std::pair<std::string, std::string>> named;
  for (std::size_t index = 0; index < files.size(); ++index) {
    if (!files[index].empty()) named.emplace_back(fmt::format("prof/{}.commroof", index), files[index]);
  }
  return read_texts(named);
}

}  // namespace commroof::test
