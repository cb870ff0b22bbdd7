#pragma once

#include <pthread.h>
#include <sys/mman.h>

#include "commroof/communicator/peers.hpp"

namespace commroof::stress {

/// An all-gather for the threads of a process, or for the processes that it forks.
class SharedAllGather {
 public:
  explicit SharedAllGather(int ranks)
      : ranks_(ranks),
        shared_(static_cast<SharedState*>(
            mmap(nullptr, sizeof(SharedState), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared_->barrier, &attributes, static_cast<unsigned>(ranks));
  }
  SharedAllGather(const SharedAllGather&) = delete;
  SharedAllGather& operator=(const SharedAllGather&) = delete;
  ~SharedAllGather() { munmap(shared_, sizeof(SharedState)); }

  void barrier() const { pthread_barrier_wait(&shared_->barrier); }

  [[nodiscard]] kernel::Ranks as_rank(int rank) const {
    return {rank, ranks_, [this, rank](const std::string& mine) {
              mine.copy(shared_->slots.at(static_cast<std::size_t>(rank)).data(), shared_->slots[0].size());
              barrier();
              std::vector<std::string> all(static_cast<std::size_t>(ranks_));
              for (std::size_t i = 0; i < all.size(); ++i)
                all[i].assign(shared_->slots[i].data(), mine.size());
              barrier();
              return all;
            }};
  }

 private:
  struct SharedState {
    pthread_barrier_t barrier;
    std::array<std::array<char, 1024>, kernel::kMostRanks> slots;
  };

  int ranks_;
  SharedState* shared_;
};

}  // namespace commroof::stress
