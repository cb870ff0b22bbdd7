#pragma once

#include <map>

#include "plugins/recorder/recorder.hpp"

namespace commroof::recorder {

struct Operation {
  std::string_view function;  ///< As NCCL spells it.
  std::size_t count;
  std::string_view datatype;
  void* stream = nullptr;
  bool is_captured = false;
  bool is_launched = false;  ///< NCCL 2.27 reports it only after its kernel.
  std::optional<std::uint64_t> sequence{};
};

/// Gathers the operations that NCCL puts into one kernel, and records them as one call.
class Communicator {
 public:
  Communicator(Recorder& recorder, std::uint64_t id, const char* name, int nodes, int ranks, int rank);

  void add(const Operation& operation);
  void begin_launch();
  /// The calling thread has just launched a kernel, for the operations so far or else for the last call.
  void end_launch();
  /// NCCL announces no launch for broadcasts and symmetric kernels, which are launched by now.
  void end_group();
  /// Names a peer of the call that this thread launched last.
  void add_peer(bool is_send, int peer);

 private:
  struct Call {
    std::uint64_t number = 0;
    std::string function{};
    std::string datatype{};
    std::uint64_t bytes = 0;
    std::int64_t sequence = -1;
    void* stream = nullptr;
    bool is_captured = false;
    std::uint64_t received = 0;
    int sends = 0;
    int receives = 0;
    Nanos start = 0;
    std::uint32_t thread = 0;
  };

  void record();
  void note_unrecorded_call();
  void write(const std::string& line) const;

  Recorder& recorder_;
  int number_;
  std::mutex mutex_;
  Call call_;
  bool is_gathering_ = false;
  bool launches_on_another_thread_ = false;
  std::int64_t collectives_ = 0;
  std::map<std::pair<bool, int>, std::int64_t> messages_;
  bool has_lost_count_ = false;
  std::chrono::steady_clock::time_point last_noted_;
};

}  // namespace commroof::recorder
