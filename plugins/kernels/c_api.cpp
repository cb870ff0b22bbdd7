// The C functions that python/commroof/torch/_library.py calls. Each returns 0, or else 1 plus the
// Error::Code of its failure, whose message commroof_last_error then gives. The rank's GPU must be current.

#include "plugins/kernels/operations.hpp"

namespace {

using commroof::kernel::Element;
using commroof::kernel::Error;
using commroof::kernel::compiled::Operations;

/// Fills `all` with every rank's `bytes`, in rank order. Returns 0 on success.
using AllGather = int (*)(const char* mine, std::size_t bytes, char* all);

thread_local std::array<char, 1024> last_error{};

template <class Body>
int guarded(const Body& body) noexcept {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    last_error = {};
    std::string_view(error.what()).copy(last_error.data(), last_error.size() - 1);
    const auto* const own = dynamic_cast<const Error*>(&error);
    return 1 + static_cast<int>(own != nullptr ? own->code() : Error::Code::cuda_error);
  }
}

commroof::kernel::Ranks ranks_of(int rank, int size, AllGather all_gather) {
  return {rank, size, [=](const std::string& mine) {
            std::string joined(mine.size() * static_cast<std::size_t>(size), '\0');
            if (all_gather(mine.data(), mine.size(), joined.data()) != 0)
              throw Error("the all-gather over the process group failed.");
            std::vector<std::string> all;
            for (std::size_t at = 0; at < joined.size(); at += mine.size())
              all.push_back(joined.substr(at, mine.size()));
            return all;
          }};
}

}  // namespace

extern "C" {

const char* commroof_last_error() { return last_error.data(); }

/// Collective. Whatever keeps these GPUs from being set up is `unsupported`, so that the caller can fall
/// back.
int commroof_create(Operations** created, int rank, int ranks, AllGather all_gather, int max_blocks,
                    double deadline_s) {
  return guarded([&] {
    try {
      *created = new Operations(ranks_of(rank, ranks, all_gather),
                                {max_blocks, std::chrono::duration<double>(deadline_s)});
    } catch (const Error& error) {
      if (error.code() != Error::Code::cuda_error && error.code() != Error::Code::data_loss) throw;
      throw Error(error.what(), Error::Code::unsupported);
    }
  });
}

/// Collective. It frees the object, unless it fails.
int commroof_close(Operations* operations) {
  return guarded([&] {
    operations->communicator.close();
    delete operations;
  });
}

int commroof_check(const Operations* operations) {
  return guarded([&] { operations->communicator.check(); });
}

int commroof_all_reduce(const Operations* operations, int element, const void* input, void* output,
                        std::size_t count, cudaStream_t stream) {
  return guarded([&] { operations->plain.sum(static_cast<Element>(element), input, output, count, stream); });
}

int commroof_all_reduce_rmsnorm(const Operations* operations, int element, const void* input,
                                const void* residual, const void* weight, void* output, void* new_residual,
                                std::size_t tokens, std::size_t hidden, float epsilon, float weight_offset,
                                cudaStream_t stream) {
  return guarded([&] {
    operations->fused.run(
        static_cast<Element>(element),
        {input, residual, weight, output, new_residual, tokens, hidden, epsilon, weight_offset}, stream);
  });
}

}  // extern "C"
