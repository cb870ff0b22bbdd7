#pragma once

#include <pthread.h>
#include <sys/mman.h>

#include "commroof/all_reduce/peers.hpp"

namespace commroof::test {

/// An all-gather for the threads of a process, or for the processes that it forks.
class SharedMeeting {
 public:
  explicit SharedMeeting(int ranks)
      : ranks_(ranks),
        board_(static_cast<Board*>(
            mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&board_->barrier, &attributes, static_cast<unsigned>(ranks));
  }
  SharedMeeting(const SharedMeeting&) = delete;
  SharedMeeting& operator=(const SharedMeeting&) = delete;
  ~SharedMeeting() { munmap(board_, sizeof(Board)); }

  void barrier() const { pthread_barrier_wait(&board_->barrier); }

  [[nodiscard]] kernel::Ranks as_rank(int rank) const {
    return {rank, ranks_, [this, rank](const std::string& mine) {
              mine.copy(board_->notes.at(static_cast<std::size_t>(rank)).data(), board_->notes[0].size());
              barrier();
              std::vector<std::string> all(static_cast<std::size_t>(ranks_));
              for (std::size_t i = 0; i < all.size(); ++i)
                all[i].assign(board_->notes[i].data(), mine.size());
              barrier();
              return all;
            }};
  }

 private:
  struct Board {
    pthread_barrier_t barrier;
    std::array<std::array<char, 1024>, kernel::kMaxRanks> notes;
  };

  int ranks_;
  Board* board_;
};

}  // namespace commroof::test
