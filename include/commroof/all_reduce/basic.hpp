// The all-reduce's host side, in plain C++. all_reduce.cuh adds the kernels and the element types.
#pragma once

#include <chrono>
#include <optional>
#include <sstream>

#include "commroof/all_reduce/layout.hpp"
#include "commroof/all_reduce/trials.hpp"

// NOLINTBEGIN(modernize-use-ranges): this is C++17.
namespace commroof::kernel {

/// The same on all ranks, but for the deadline.
struct Options {
  int max_blocks = 32;  ///< 1 to 64. Ranks that share a GPU get no more than fit on it together.
  /// How long a kernel waits for a peer before it gives up.
  std::chrono::duration<double> deadline = std::chrono::seconds(60);
  /// If not given, the constructor measures them, except where processes take turns on a GPU.
  std::optional<Crossovers> crossovers{};
};

namespace detail {

/// One rank's end of the all-reduce. All ranks make the same calls in the same order, each with its GPU
/// current. Functions throw Error. Those marked collective wait for all ranks, and no sum may be running
/// during them.
class BasicAllReduce {
 public:
  /// Collective. It refuses GPUs whose writes or reads do not reach each other. `first_flag` lets a test
  /// start near the flags' wrap.
  BasicAllReduce(const detail::Kernels& kernels, Ranks ranks, const Options& options,
                 std::uint32_t first_flag = 0)
      : peers_(std::move(ranks)),
        sums_(kernels.sums_for(peers_.size())),
        deadline_(options.deadline),
        max_blocks_(std::min(options.max_blocks, peers_.blocks_that_fit())),
        has_room_to_wait_(peers_.leave_room_to_wait(max_blocks_)),
        crossovers_(options.crossovers.value_or(Crossovers{})) {
    require_agreement(options, first_flag);
    peers_.together([&] {
      load_kernels();
      create_mailbox(kernels, first_flag);
    });
    mailboxes_ = peers_.share(mailbox_.get(), sizeof(detail::Mailbox));
    team_ =
        detail::make_team(peers_.rank(), peers_.size(), mailboxes_.of,
                          std::chrono::duration_cast<std::chrono::nanoseconds>(deadline_).count(), failure());
    test_peers(kernels);
    if (!options.crossovers && !peers_.take_turns()) measure_crossovers();
  }

  BasicAllReduce(const BasicAllReduce&) = delete;
  BasicAllReduce& operator=(const BasicAllReduce&) = delete;

  /// Without `close`, a late peer or a running kernel may still use the memory, so it stays until the process
  /// ends.
  ~BasicAllReduce() {
    if (team_.own == nullptr) return;
    detail::abandon(mailbox_);
    detail::abandon(failure_);
    mailboxes_.abandon();
    for (detail::Window& window : windows_) window.abandon();
  }

  /// Collective. Lets large messages within the buffer go directly, with half the traffic. It must lie in
  /// memory from cudaMalloc, be aligned to 16 bytes, and have the same size on all ranks.
  void register_buffer(void* buffer, std::size_t bytes) {
    peers_.together([&] {
      if (!detail::is_aligned(buffer, detail::kVectorBytes))
        throw Error("the buffer is not aligned to 16 bytes.");
    });
    windows_.push_back(peers_.share(buffer, bytes));
  }

  /// Collective. After it the buffer may be freed, and graphs that use it must not be replayed.
  void deregister_buffer(void* buffer) {
    peers_.together([&] {
      const auto window = std::find_if(windows_.begin(), windows_.end(),
                                       [&](const detail::Window& one) { return own_address(one) == buffer; });
      if (window == windows_.end()) throw Error("the buffer is not registered.");
      windows_.erase(window);
    });
  }

  /// Queues output = the sum of all ranks' input, added in float and in rank order. The buffers are the same
  /// or apart. If they are registered, they must lie at the same offsets on all ranks. A rank's sums must not
  /// run at the same time: use one stream, or order them.
  void sum(Element element, const void* input, void* output, std::size_t count, cudaStream_t stream) const {
    check();
    const Buffers buffers{static_cast<const char*>(input), static_cast<char*>(output),
                          count * detail::bytes_of(element)};
    if (count == 0) return;
    if (team_.own == nullptr) throw Error("the all-reduce has been closed.");
    if (!detail::is_aligned(input, detail::bytes_of(element)) ||
        !detail::is_aligned(output, detail::bytes_of(element)))
      throw Error("a buffer is not aligned to its elements.");
    if (input != output && buffers.input < buffers.output + buffers.bytes &&
        buffers.output < buffers.input + buffers.bytes)
      throw Error("the input and the output overlap without being the same.");
    enqueue(plan(input, output, buffers.bytes), element, buffers, stream);
  }

  /// Throws if a kernel has given up. Its output and that of all later sums is then not valid, and the object
  /// is of no more use. It costs one read of host memory: call it after waiting for a result.
  void check() const {
    const std::uint32_t code = *static_cast<volatile std::uint32_t*>(failure());
    if (code == 0) return;
    std::ostringstream text;
    text << "rank " << peers_.rank() << " gave up its all-reduce: rank " << code % kMaxRanks;
    if (code / kMaxRanks == detail::kPeerDisagrees) {
      text << " passed another type, count or offset within the registered buffers.";
      throw Error(text.str());
    }
    text << " did not make the same call within " << deadline_.count() << " s.";
    throw Error(text.str(), Error::Code::timeout);
  }

  /// Collective. Only after it may registered buffers be freed, and no graph with a sum may be replayed.
  /// After a failure, skip it and keep those buffers until the peers have ended.
  void close() {
    peers_.together([&] {
      windows_.clear();
      mailboxes_ = {};
      team_ = {};
    });
  }

  /// How `sum` would go about these buffers.
  [[nodiscard]] Plan plan(const void* input, const void* output, std::size_t bytes) const {
    const bool is_registered = find(input, bytes) && find(output, bytes);
    return plan_for(detail::choose(crossovers_, bytes, is_registered), bytes);
  }

  [[nodiscard]] const Crossovers& crossovers() const { return crossovers_; }

 private:
  struct Buffers {
    const char* input;
    char* output;
    std::size_t bytes;
  };

  struct Position {
    std::size_t window;
    std::size_t offset;
  };

  [[nodiscard]] std::uint32_t* failure() const { return static_cast<std::uint32_t*>(failure_.get()); }

  [[nodiscard]] char* own_address(const detail::Window& window) const {
    return window.of[static_cast<std::size_t>(peers_.rank())];
  }

  [[nodiscard]] Plan plan_for(Algorithm algorithm, std::size_t bytes) const {
    return detail::plan_for(algorithm, bytes, peers_.size(), max_blocks_);
  }

  [[nodiscard]] std::optional<Position> find(const void* buffer, std::size_t bytes) const {
    if (!detail::is_aligned(buffer, detail::kVectorBytes)) return std::nullopt;
    for (std::size_t i = 0; i < windows_.size(); ++i) {
      const std::size_t offset = reinterpret_cast<std::uintptr_t>(buffer) -
                                 reinterpret_cast<std::uintptr_t>(own_address(windows_[i]));
      if (offset < windows_[i].bytes && bytes <= windows_[i].bytes - offset) return Position{i, offset};
    }
    return std::nullopt;
  }

  [[nodiscard]] detail::SharedMessage shared_message(Element element, const Buffers& buffers) const {
    const Position from = find(buffers.input, buffers.bytes).value();
    const Position to = find(buffers.output, buffers.bytes).value();
    detail::SharedMessage message{{}, {}, buffers.bytes, 0};
    for (std::size_t rank = 0; rank < static_cast<std::size_t>(peers_.size()); ++rank) {
      message.input[rank] = windows_[from.window].of[rank] + from.offset;
      message.output[rank] = windows_[to.window].of[rank] + to.offset;
    }
    std::uint64_t hash = 0;
    for (const std::size_t part :
         {static_cast<std::size_t>(element), buffers.bytes, from.window, from.offset, to.window, to.offset})
      hash = (hash ^ (hash >> 32) ^ part) * 0x9e3779b97f4a7c15;
    message.signature = static_cast<std::uint32_t>(hash >> 32);
    return message;
  }

  void enqueue(const Plan& plan, Element element, const Buffers& buffers, cudaStream_t stream) const {
    const void* const kernel =
        sums_[static_cast<std::size_t>(element)][static_cast<std::size_t>(plan.algorithm)];
    if (plan.algorithm == Algorithm::direct) {
      detail::launch(kernel, {plan.blocks, plan.threads, starts_early_ && has_room_to_wait_}, stream,
                     shared_message(element, buffers), team_);
      return;
    }
    for (std::size_t done = 0; done < buffers.bytes; done += detail::kLargestMessage) {
      const std::size_t bytes = std::min(buffers.bytes - done, detail::kLargestMessage);
      detail::launch(kernel, {plan.blocks, plan.threads, starts_early_}, stream,
                     detail::make_message(buffers.input + done, buffers.output + done, bytes), team_);
    }
  }

  void require_agreement(const Options& options, std::uint32_t first_flag) const {
    const std::array<std::size_t, 5> mine{static_cast<std::size_t>(options.max_blocks),
                                          options.crossovers ? 1U : 0U, crossovers_.two_shot_from,
                                          crossovers_.direct_from, first_flag};
    for (const auto& theirs : peers_.gather(mine)) {
      if (theirs != mine) throw Error("the ranks' options differ.");
    }
    if (options.max_blocks < 1 || options.max_blocks > kMaxBlocks) throw Error("max_blocks must be 1 to 64.");
    peers_.together([&] {
      constexpr std::chrono::hours kYear(24 * 365);
      const bool is_usable = deadline_.count() > 0 && deadline_ <= kYear;
      if (!is_usable) throw Error("the deadline must be above 0 and at most a year.");
    });
  }

  /// CUDA would load each on first use, and may then wait for a peer's kernel that waits for this one.
  void load_kernels() {
    cudaFuncAttributes attributes{};
    for (const auto& of_element : sums_) {
      for (const void* kernel : of_element) {
        const cudaError_t status = cudaFuncGetAttributes(&attributes, kernel);
        if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction) {
          (void)cudaGetLastError();
          throw Error("the kernels were not compiled for this GPU. They need sm_80 or later.",
                      Error::Code::unsupported);
        }
        detail::check(status, "loading the kernels");
      }
    }
    // The GPU's own version would mislead: code compiled for an older one does not wait for the previous
    // kernel.
    constexpr int kFirstWithEarlyStart = 90;
    constexpr int kFirstWithItInGraphs = 12030;
    int driver = 0;
    int runtime = 0;
    detail::check(cudaDriverGetVersion(&driver), "asking for the driver's version");
    detail::check(cudaRuntimeGetVersion(&runtime), "asking for the runtime's version");
    starts_early_ =
        attributes.ptxVersion >= kFirstWithEarlyStart && std::min(driver, runtime) >= kFirstWithItInGraphs;
  }

  void create_mailbox(const detail::Kernels& kernels, std::uint32_t first_flag) {
    stream_ = detail::make_stream();
    void* word = nullptr;
    detail::check(cudaHostAlloc(&word, sizeof(std::uint32_t), cudaHostAllocMapped), "allocating host memory");
    failure_.reset(word);
    *failure() = 0;
    mailbox_ = detail::allocate(sizeof(detail::Mailbox));
    detail::launch(kernels.reset, {kMaxBlocks, detail::kMaxThreads}, stream_.get(), mailbox_.get(),
                   first_flag);
    detail::check(cudaStreamSynchronize(stream_.get()), "clearing the mailbox");
  }

  /// Behind some PCIe switches and IOMMUs, CUDA grants peer access and the data is lost without a word.
  void test_peers(const detail::Kernels& kernels) const {
    const std::uint32_t secret = peers_.gather(std::random_device()() | 0x100U).front() & ~0xffU;
    detail::Greetings greetings{};
    // The second time, each can read what the others wrote for themselves the first time.
    for (int time = 0; time < 2; ++time) {
      peers_.together([&] {
        detail::launch(kernels.greet, {1, static_cast<unsigned>(peers_.size())}, stream_.get(), team_,
                       secret);
        detail::check(cudaMemcpyAsync(&greetings, &team_.own->greetings, sizeof(greetings), cudaMemcpyDefault,
                                      stream_.get()),
                      "testing the way to the peers");
        detail::check(cudaStreamSynchronize(stream_.get()), "testing the way to the peers");
      });
    }
    const auto require = [&](const auto& found, const char* what) {
      peers_.together([&] {
        for (std::uint32_t peer = 0; peer < static_cast<std::uint32_t>(peers_.size()); ++peer) {
          if (found[peer] == secret + peer) continue;
          throw Error(
              what + std::to_string(peer) +
                  "'s GPU do not arrive, although CUDA grants peer access. On PCIe, check ACS and the IOMMU.",
              Error::Code::data_loss);
        }
      });
    };
    require(greetings.received, "writes from rank ");
    require(greetings.fetched, "reads from rank ");
  }

  void measure_crossovers() {
    detail::Memory buffer;
    peers_.together([&] {
      buffer = detail::allocate(detail::kLargestTrial);
      detail::check(cudaMemsetAsync(buffer.get(), 1, detail::kLargestTrial, stream_.get()),
                    "filling a buffer");
    });
    register_buffer(buffer.get(), detail::kLargestTrial);
    auto* const data = static_cast<char*>(buffer.get());
    crossovers_ =
        detail::measure_crossovers(peers_, stream_.get(), [&](Algorithm algorithm, std::size_t bytes) {
          enqueue(plan_for(algorithm, bytes), Element::bfloat16, {data, data, bytes}, stream_.get());
        });
    deregister_buffer(data);
    peers_.together([&] {
      buffer.reset();
      check();
    });
  }

  detail::Peers peers_;
  detail::Kernels::ByElement sums_;
  std::chrono::duration<double> deadline_;
  int max_blocks_;
  bool has_room_to_wait_;
  Crossovers crossovers_;
  bool starts_early_ = false;
  detail::Stream stream_;  ///< For setting up.
  detail::Owned<void*, cudaFreeHost> failure_;
  detail::Memory mailbox_;
  detail::Window mailboxes_;
  std::vector<detail::Window> windows_;
  detail::Team team_{};
};

}  // namespace detail
}  // namespace commroof::kernel
// NOLINTEND(modernize-use-ranges)
