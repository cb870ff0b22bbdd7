// The all-reduce's host side, in plain C++. all_reduce.cuh adds the kernels and the element types.
#pragma once

#include <chrono>
#include <optional>
#include <sstream>

#include "commroof/all_reduce/autotune.hpp"
#include "commroof/all_reduce/layout.hpp"

// NOLINTBEGIN(modernize-use-ranges): this is C++17.
namespace commroof::kernel {

/// All ranks must pass the same options, except for the deadline.
struct Options {
  int max_blocks = 32;  ///< From 1 to 64. Ranks that share a GPU get no more than fit on it together.
  /// How long a kernel waits for a peer before it gives up.
  std::chrono::duration<double> deadline = std::chrono::seconds(60);
  /// If these are unset, the constructor measures them, unless processes time-slice a GPU.
  std::optional<Crossovers> crossovers{};
};

namespace detail {

/// One rank's end of the all-reduce. All ranks make the same calls in the same order, each with its GPU
/// current. Functions throw Error. A collective function waits for all ranks, and no sum may run during it.
class AllReduceBase {
 public:
  /// Collective. Throws if the GPUs' writes or reads do not reach each other. `first_flag` lets a test start
  /// just before the flags wrap around.
  AllReduceBase(const Kernels& kernels, Ranks ranks, const Options& options, std::uint32_t first_flag = 0)
      : peers_(std::move(ranks)),
        sums_(kernels.sums_for(peers_.size())),
        deadline_(options.deadline),
        max_blocks_(std::min(options.max_blocks, peers_.blocks_that_fit())),
        has_room_for_pdl_(peers_.have_room_for_pdl(max_blocks_)),
        crossovers_(options.crossovers.value_or(Crossovers{})) {
    require_agreement(options, first_flag);
    peers_.run_step([&] {
      load_kernels();
      create_mailbox(kernels, first_flag);
    });
    mailboxes_ = peers_.share(mailbox_.get(), sizeof(Mailbox));
    const auto deadline_ns = std::chrono::duration_cast<std::chrono::nanoseconds>(deadline_).count();
    comm_ = make_device_comm(peers_.rank(), peers_.size(), mailboxes_.addresses, deadline_ns, failure_.get());
    test_peers(kernels);
    if (!options.crossovers && !peers_.are_time_sliced()) measure_crossovers();
  }

  AllReduceBase(const AllReduceBase&) = delete;
  AllReduceBase& operator=(const AllReduceBase&) = delete;

  /// Without `close`, a late peer or a running kernel may still use the memory, so it is never freed.
  ~AllReduceBase() {
    if (comm_.own == nullptr) return;
    abandon(mailbox_);
    abandon(failure_);
    mailboxes_.abandon();
    for (Window& window : windows_) window.abandon();
  }

  /// Collective. Lets large messages within the buffer use the direct algorithm, which halves the traffic.
  /// The buffer must come from cudaMalloc, be aligned to 16 bytes, and have the same size on all ranks.
  void register_buffer(void* buffer, std::size_t bytes) {
    peers_.run_step([&] {
      if (!is_aligned(buffer, kVectorBytes)) throw Error("the buffer is not aligned to 16 bytes.");
    });
    windows_.push_back(peers_.share(buffer, bytes));
  }

  /// Collective. After it the buffer may be freed, and graphs that use it must not be replayed.
  void deregister_buffer(void* buffer) {
    peers_.run_step([&] {
      const auto window = std::find_if(windows_.begin(), windows_.end(),
                                       [&](const Window& one) { return own_address(one) == buffer; });
      if (window == windows_.end()) throw Error("the buffer is not registered.");
      windows_.erase(window);
    });
  }

  /// Enqueues output = the sum of all ranks' input, added in float and in rank order. The buffers must be
  /// identical or not overlap. If they are registered, they must lie at the same offsets on all ranks. One
  /// rank's sums must not run at the same time: use one stream, or order the streams.
  void sum(Element element, const void* input, void* output, std::size_t count, cudaStream_t stream) const {
    check();
    const Operands operands{static_cast<const char*>(input), static_cast<char*>(output),
                            count * bytes_of(element)};
    if (count == 0) return;
    if (comm_.own == nullptr) throw Error("the all-reduce has been closed.");
    if (!is_aligned(input, bytes_of(element)) || !is_aligned(output, bytes_of(element)))
      throw Error("a buffer is not aligned to its elements.");
    if (input != output && operands.input < operands.output + operands.bytes &&
        operands.output < operands.input + operands.bytes)
      throw Error("the input and the output overlap without being the same.");
    enqueue(plan(input, output, operands.bytes), element, operands, stream);
  }

  /// Throws if a kernel has given up. Its output and that of all later sums is then invalid, and the object
  /// cannot be used again. The check costs one read of host memory: call it after waiting for a result.
  void check() const {
    const std::uint32_t code = *static_cast<volatile std::uint32_t*>(failure_.get());
    if (code == 0) return;
    std::ostringstream text;
    text << "rank " << peers_.rank() << " gave up its all-reduce: rank " << code % kMostRanks;
    if (code / kMostRanks == kPeerDisagrees) {
      text << " passed another type, count or offset within the registered buffers.";
      throw Error(text.str());
    }
    text << " did not make the same call within " << deadline_.count() << " s.";
    throw Error(text.str(), Error::Code::timeout);
  }

  /// Collective. After it, registered buffers may be freed, and no graph with a sum may be replayed. After a
  /// failure, do not call it, and keep those buffers until the peers have ended.
  void close() {
    peers_.run_step([&] {
      windows_.clear();
      mailboxes_ = {};
      comm_ = {};
    });
  }

  /// Returns the algorithm and the grid that `sum` would use for these buffers.
  [[nodiscard]] Plan plan(const void* input, const void* output, std::size_t bytes) const {
    const bool is_registered = find(input, bytes) && find(output, bytes);
    return plan_for(choose(crossovers_, bytes, is_registered), bytes);
  }

  [[nodiscard]] const Crossovers& crossovers() const { return crossovers_; }

 private:
  struct Operands {
    const char* input;
    char* output;
    std::size_t bytes;
  };

  struct WindowOffset {
    std::size_t window;
    std::size_t offset;
  };

  [[nodiscard]] char* own_address(const Window& window) const {
    return window.addresses[static_cast<std::size_t>(peers_.rank())];
  }

  [[nodiscard]] Plan plan_for(Algorithm algorithm, std::size_t bytes) const {
    return detail::plan_for(algorithm, bytes, peers_.size(), max_blocks_);
  }

  [[nodiscard]] std::optional<WindowOffset> find(const void* buffer, std::size_t bytes) const {
    if (!is_aligned(buffer, kVectorBytes)) return std::nullopt;
    for (std::size_t i = 0; i < windows_.size(); ++i) {
      const std::size_t offset = reinterpret_cast<std::uintptr_t>(buffer) -
                                 reinterpret_cast<std::uintptr_t>(own_address(windows_[i]));
      if (offset < windows_[i].bytes && bytes <= windows_[i].bytes - offset) return WindowOffset{i, offset};
    }
    return std::nullopt;
  }

  [[nodiscard]] DirectMessage direct_message(Element element, const Operands& operands) const {
    const WindowOffset from = find(operands.input, operands.bytes).value();
    const WindowOffset to = find(operands.output, operands.bytes).value();
    DirectMessage message{{}, {}, operands.bytes, 0};
    for (std::size_t rank = 0; rank < static_cast<std::size_t>(peers_.size()); ++rank) {
      message.input[rank] = windows_[from.window].addresses[rank] + from.offset;
      message.output[rank] = windows_[to.window].addresses[rank] + to.offset;
    }
    std::uint64_t hash = 0;
    for (const std::size_t part :
         {static_cast<std::size_t>(element), operands.bytes, from.window, from.offset, to.window, to.offset})
      hash = (hash ^ (hash >> 32) ^ part) * 0x9e3779b97f4a7c15;
    message.signature = static_cast<std::uint32_t>(hash >> 32);
    return message;
  }

  void enqueue(const Plan& plan, Element element, const Operands& operands, cudaStream_t stream) const {
    const void* const kernel =
        sums_[static_cast<std::size_t>(element)][static_cast<std::size_t>(plan.algorithm)];
    if (plan.algorithm == Algorithm::direct) {
      launch(kernel, {plan.blocks, plan.threads, uses_pdl_ && has_room_for_pdl_}, stream,
             direct_message(element, operands), comm_);
      return;
    }
    for (std::size_t done = 0; done < operands.bytes; done += kMaxLaunchBytes) {
      const std::size_t bytes = std::min(operands.bytes - done, kMaxLaunchBytes);
      launch(kernel, {plan.blocks, plan.threads, uses_pdl_}, stream,
             make_message(operands.input + done, operands.output + done, bytes), comm_);
    }
  }

  void require_agreement(const Options& options, std::uint32_t first_flag) const {
    const std::array<std::size_t, 5> mine{static_cast<std::size_t>(options.max_blocks),
                                          options.crossovers ? 1U : 0U, crossovers_.two_shot_from,
                                          crossovers_.direct_from, first_flag};
    for (const auto& theirs : peers_.gather(mine)) {
      if (theirs != mine) throw Error("the ranks' options differ.");
    }
    if (options.max_blocks < 1 || options.max_blocks > kMaxBlocks)
      throw Error("max_blocks must be from 1 to 64.");
    peers_.run_step([&] {
      constexpr std::chrono::hours kYear(24 * 365);
      const bool is_usable = deadline_.count() > 0 && deadline_ <= kYear;
      if (!is_usable) throw Error("the deadline must be above 0 and at most a year.");
    });
  }

  /// CUDA loads a kernel on first use, and may then wait for a peer's kernel that is waiting for this rank.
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
    // The PTX version counts, not the GPU: code compiled for an older GPU has no griddepcontrol.wait.
    constexpr int kMinPtxForPdl = 90;
    constexpr int kMinCudaForPdlInGraphs = 12030;
    int driver = 0;
    int runtime = 0;
    detail::check(cudaDriverGetVersion(&driver), "asking for the driver's version");
    detail::check(cudaRuntimeGetVersion(&runtime), "asking for the runtime's version");
    uses_pdl_ = attributes.ptxVersion >= kMinPtxForPdl && std::min(driver, runtime) >= kMinCudaForPdlInGraphs;
  }

  void create_mailbox(const Kernels& kernels, std::uint32_t first_flag) {
    stream_ = make_stream();
    failure_ = allocate_pinned<std::uint32_t>(cudaHostAllocMapped);
    *failure_ = 0;
    mailbox_ = allocate(sizeof(Mailbox));
    launch(kernels.reset, {kMaxBlocks, kMaxThreads}, stream_.get(), mailbox_.get(), first_flag);
    detail::check(cudaStreamSynchronize(stream_.get()), "clearing the mailbox");
  }

  /// Behind some PCIe switches and IOMMUs, CUDA grants peer access and yet the data is silently lost.
  void test_peers(const Kernels& kernels) const {
    const std::uint32_t nonce = peers_.gather(std::random_device()() | 0x100U).front() & ~0xffU;
    PeerTest peer_test{};
    // In the second pass, each rank can read what the others wrote to their own memory in the first.
    for (int pass = 0; pass < 2; ++pass) {
      peers_.run_step([&] {
        launch(kernels.peer_test, {1, static_cast<unsigned>(peers_.size())}, stream_.get(), comm_, nonce);
        detail::check(cudaMemcpyAsync(&peer_test, &comm_.own->peer_test, sizeof(peer_test), cudaMemcpyDefault,
                                      stream_.get()),
                      "testing peer access");
        detail::check(cudaStreamSynchronize(stream_.get()), "testing peer access");
      });
    }
    const auto require = [&](const auto& found, const char* what) {
      peers_.run_step([&] {
        for (std::uint32_t peer = 0; peer < static_cast<std::uint32_t>(peers_.size()); ++peer) {
          if (found[peer] == nonce + peer) continue;
          throw Error(
              what + std::to_string(peer) +
                  "'s GPU do not arrive, although CUDA grants peer access. On PCIe, check ACS and the IOMMU.",
              Error::Code::data_loss);
        }
      });
    };
    require(peer_test.received, "writes from rank ");
    require(peer_test.fetched, "reads from rank ");
  }

  void measure_crossovers() {
    DeviceMemory<> buffer;
    peers_.run_step([&] {
      buffer = allocate(kMaxAutotuneBytes);
      detail::check(cudaMemsetAsync(buffer.get(), 1, kMaxAutotuneBytes, stream_.get()), "filling a buffer");
    });
    register_buffer(buffer.get(), kMaxAutotuneBytes);
    auto* const data = static_cast<char*>(buffer.get());
    crossovers_ = autotune(peers_, stream_.get(), [&](Algorithm algorithm, std::size_t bytes) {
      enqueue(plan_for(algorithm, bytes), Element::bfloat16, {data, data, bytes}, stream_.get());
    });
    deregister_buffer(data);
    peers_.run_step([&] {
      buffer.reset();
      check();
    });
  }

  Peers peers_;
  Kernels::ByElement sums_;
  std::chrono::duration<double> deadline_;
  int max_blocks_;
  bool has_room_for_pdl_;
  Crossovers crossovers_;
  bool uses_pdl_ = false;
  Stream stream_;  ///< Only the constructor uses it.
  PinnedMemory<std::uint32_t> failure_;
  DeviceMemory<> mailbox_;
  Window mailboxes_;
  std::vector<Window> windows_;
  DeviceComm comm_{};
};

}  // namespace detail
}  // namespace commroof::kernel
// NOLINTEND(modernize-use-ranges)
