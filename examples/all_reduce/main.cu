// Sums a vector over the machine's GPUs, one thread for each. On a machine with one, two ranks share it.

#include <commroof/all_reduce.cuh>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// The only thing that the all-reduce needs from you. Between processes, use MPI_Allgather or the like.
class ThreadGather {
 public:
  explicit ThreadGather(int ranks) : offered_(static_cast<std::size_t>(ranks)) {}

  std::vector<std::string> operator()(int rank, const std::string& mine) {
    std::unique_lock lock(mutex_);
    offered_[static_cast<std::size_t>(rank)] = mine;
    const std::size_t round = arrivals_++ / offered_.size();
    if (arrivals_ % offered_.size() == 0) {
      gathered_ = offered_;
      all_are_here_.notify_all();
    }
    all_are_here_.wait(lock, [&] { return arrivals_ / offered_.size() > round; });
    return gathered_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable all_are_here_;
  std::size_t arrivals_ = 0;
  std::vector<std::string> offered_;
  std::vector<std::string> gathered_;
};

void run_rank(int rank, int ranks, int gpu, ThreadGather& gather) {
  constexpr std::size_t kCount = 4096;
  constexpr std::size_t kBytes = kCount * sizeof(float);
  std::vector<float> values(kCount, static_cast<float>(rank + 1));
  float* data = nullptr;
  cudaStream_t stream = nullptr;
  check(cudaSetDevice(gpu));
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check(cudaMalloc(&data, kBytes));
  check(cudaMemcpyAsync(data, values.data(), kBytes, cudaMemcpyDefault, stream));

  commroof::kernel::AllReduce all_reduce(
      {rank, ranks, [&](const std::string& mine) { return gather(rank, mine); }});
  all_reduce.register_buffer(data, kBytes);  // Optional: it speeds up large messages.

  all_reduce.sum(data, data, kCount, stream);
  check(cudaStreamSynchronize(stream));
  all_reduce.check();
  all_reduce.close();

  check(cudaMemcpy(values.data(), data, kBytes, cudaMemcpyDefault));
  std::printf("rank %d on GPU %d: the sum of 1 to %d is %g\n", rank, gpu, ranks,
              static_cast<double>(values.back()));
  check(cudaFree(data));
  check(cudaStreamDestroy(stream));
}

}  // namespace

int main() {
  int gpus = 0;
  if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) {
    std::fputs("CUDA finds no GPU.\n", stderr);
    return 1;
  }
  const int ranks = std::clamp(gpus, 2, commroof::kernel::kMostRanks);
  ThreadGather gather(ranks);
  std::vector<std::thread> threads(static_cast<std::size_t>(ranks));
  for (int rank = 0; rank < ranks; ++rank) {
    threads[static_cast<std::size_t>(rank)] = std::thread([&, rank] {
      try {
        run_rank(rank, ranks, rank % gpus, gather);
      } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        std::_Exit(1);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}
