// What all operations among the same ranks share, in plain C++. communicator.cuh adds the kernels.
#pragma once

#include <chrono>
#include <optional>
#include <sstream>

#include "commroof/communicator/autotune.hpp"
#include "commroof/communicator/layout.hpp"

// NOLINTBEGIN(modernize-use-ranges): this is C++17.
namespace commroof::kernel {

struct CommunicatorOptions {
  /// From 1 to 64, and the same on all ranks. Ranks that share a GPU get no more than fit on it together.
  int max_blocks = 32;
  /// How long a kernel waits for a peer before it gives up.
  std::chrono::duration<double> deadline = std::chrono::seconds(60);
};

namespace detail {

/// One rank's mailbox, its ways into the peers' memory, and the word in which its kernels report a failure.
/// All ranks make the same calls in the same order, each with its GPU current. Functions throw Error. A
/// collective function waits for all ranks, and no kernel of the communicator may run during it.
class CommunicatorBase {
 public:
  /// Collective. Throws if the GPUs' writes or reads do not reach each other. `first_flag` lets a test start
  /// just before the flags wrap around.
  CommunicatorBase(const SetupKernels& kernels, Ranks ranks, const CommunicatorOptions& options,
                   std::uint32_t first_flag = 0)
      : peers_(std::move(ranks)),
        deadline_(options.deadline),
        max_blocks_(std::min(options.max_blocks, peers_.blocks_that_fit())),
        has_room_for_pdl_(peers_.have_room_for_pdl(max_blocks_)) {
    require_valid(options, first_flag);
    peers_.run_step([&] {
      load_kernel(kernels.reset);
      create_mailbox(kernels, first_flag);
    });
    mailboxes_ = peers_.share(mailbox_.get(), sizeof(Mailbox));
    const auto deadline_ns = std::chrono::duration_cast<std::chrono::nanoseconds>(deadline_).count();
    comm_ = make_device_comm(peers_.rank(), peers_.size(), mailboxes_.addresses, deadline_ns, failure_.get());
    test_peers(kernels);
  }

  CommunicatorBase(const CommunicatorBase&) = delete;
  CommunicatorBase& operator=(const CommunicatorBase&) = delete;

  /// Without `close`, a late peer or a running kernel may still use the memory, so it is never freed.
  ~CommunicatorBase() {
    if (comm_.own == nullptr) return;
    abandon(mailbox_);
    abandon(failure_);
    mailboxes_.abandon();
    for (Window& window : windows_) window.abandon();
  }

  /// Collective. Lets large messages within the buffer use the direct algorithm, which is faster for them.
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

  /// Throws if a kernel has given up. It and all later kernels then fill their outputs with NaN, and the
  /// object cannot be used again. The check costs one read of host memory: call it after waiting for a
  /// result.
  void check() const {
    const std::uint32_t code = *static_cast<volatile std::uint32_t*>(failure_.get());
    if (code == 0) return;
    const auto peer = static_cast<int>(code % kMostRanks);
    std::ostringstream text;
    text << "rank " << peers_.rank() << " gave up its all-reduce: ";
    if (code / kMostRanks == kPeerDisagrees) {
      text << "rank " << peer
           << " made another call, with another type, shape or offset within the registered buffers.";
      throw Error(text.str());
    }
    if (peer == peers_.rank()) {
      text << "its GPU did not run all of the kernel's blocks at once";
    } else {
      text << "rank " << peer << " did not make the same call";
    }
    text << " within " << deadline_.count() << " s.";
    throw Error(text.str(), Error::Code::timeout);
  }

  /// Collective. After it, registered buffers may be freed, and no graph with an operation may be replayed.
  /// After a failure, do not call it, and keep those buffers until the peers have ended.
  void close() {
    peers_.run_step([&] {
      windows_.clear();
      mailboxes_ = {};
      comm_ = {};
    });
  }

  // The operations use the rest.

  using AutotuneCall = std::function<void(Algorithm, char* buffer, std::size_t bytes, cudaStream_t)>;

  [[nodiscard]] const Peers& peers() const { return peers_; }

  /// Collective. Loads an operation's kernels, and returns the crossovers that were given or else measures
  /// them. `largest` is the operation's last algorithm. `call` must enqueue one operation whose operands lie
  /// within the `buffer` that it is given, which is registered.
  Crossovers prepare(KernelFinder find_kernel, const std::optional<Crossovers>& given, Algorithm largest,
                     const AutotuneCall& call) {
    load(find_kernel);
    Crossovers crossovers = given.value_or(default_crossovers(peers_.size()));
    require_equal({given ? 1U : 0U, crossovers.two_shot_from, crossovers.direct_from});
    if (!given && !processes_share_a_gpu_) crossovers = measure_crossovers(largest, call);
    if (largest < Algorithm::direct) crossovers.direct_from = kNever;
    return crossovers;
  }

  void require_usable() const {
    check();
    if (comm_.own == nullptr) throw Error("the communicator has been closed.");
  }

  [[nodiscard]] GridLimits limits() const { return {peers_.size(), max_blocks_, processes_share_a_gpu_}; }

  template <class Argument>
  void enqueue(KernelFinder find_kernel, Element element, const Plan& plan, const Argument& argument,
               cudaStream_t stream) const {
    const bool uses_pdl = uses_pdl_ && (plan.algorithm != Algorithm::direct || has_room_for_pdl_);
    launch(find_kernel(element, scheme_of(plan), peers_.size()), {plan.blocks, plan.threads, uses_pdl},
           stream, argument, comm_);
  }

  /// Where a buffer lies among the registered ones.
  struct WindowOffset {
    std::size_t window;
    std::size_t offset;
  };

  [[nodiscard]] std::optional<WindowOffset> find(const void* buffer, std::size_t bytes) const {
    if (!is_aligned(buffer, kVectorBytes)) return std::nullopt;
    for (std::size_t i = 0; i < windows_.size(); ++i) {
      const std::size_t offset = reinterpret_cast<std::uintptr_t>(buffer) -
                                 reinterpret_cast<std::uintptr_t>(own_address(windows_[i]));
      if (offset < windows_[i].bytes && bytes <= windows_[i].bytes - offset) return WindowOffset{i, offset};
    }
    return std::nullopt;
  }

  [[nodiscard]] char* address_on(int rank, WindowOffset place) const {
    return windows_[place.window].addresses[static_cast<std::size_t>(rank)] + place.offset;
  }

 private:
  [[nodiscard]] char* own_address(const Window& window) const {
    return window.addresses[static_cast<std::size_t>(peers_.rank())];
  }

  /// CUDA would otherwise load a kernel on its first use. It may then wait for a peer's kernel that is
  /// waiting for this rank.
  void load(KernelFinder find_kernel) {
    peers_.run_step([&] {
      require_usable();
      for (const Element element : {Element::float32, Element::float16, Element::bfloat16}) {
        for (const Scheme scheme : kSchemes) {
          const void* const kernel = find_kernel(element, scheme, peers_.size());
          if (kernel != nullptr && !can_use_pdl(load_kernel(kernel))) uses_pdl_ = false;
        }
      }
    });
  }

  void require_equal(const std::array<std::size_t, 3>& mine) const {
    for (const auto& theirs : peers_.gather(mine)) {
      if (theirs != mine) throw Error("the ranks' options differ.");
    }
  }

  void require_valid(const CommunicatorOptions& options, std::uint32_t first_flag) const {
    require_equal({static_cast<std::size_t>(options.max_blocks), first_flag});
    if (options.max_blocks < 1 || options.max_blocks > kMaxBlocks)
      throw Error("max_blocks must be from 1 to 64.");
    peers_.run_step([&] {
      constexpr std::chrono::hours kYear(24 * 365);
      const bool is_usable = deadline_.count() > 0 && deadline_ <= kYear;
      if (!is_usable) throw Error("the deadline must be above 0 and at most a year.");
    });
  }

  void create_mailbox(const SetupKernels& kernels, std::uint32_t first_flag) {
    stream_ = make_stream();
    failure_ = allocate_pinned<std::uint32_t>(cudaHostAllocMapped);
    *failure_ = 0;
    mailbox_ = allocate(sizeof(Mailbox));
    launch(kernels.reset, {kMaxBlocks, kMaxThreads}, stream_.get(), mailbox_.get(), first_flag);
    detail::check(cudaStreamSynchronize(stream_.get()), "clearing the mailbox");
  }

  /// Behind some PCIe switches and IOMMUs, CUDA grants peer access and yet the data is silently lost.
  void test_peers(const SetupKernels& kernels) const {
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

  Crossovers measure_crossovers(Algorithm largest, const AutotuneCall& call) {
    DeviceMemory<> buffer;
    peers_.run_step([&] {
      buffer = allocate(kAutotuneBufferBytes);
      detail::check(cudaMemsetAsync(buffer.get(), 1, kAutotuneBufferBytes, stream_.get()),
                    "filling a buffer");
    });
    register_buffer(buffer.get(), kAutotuneBufferBytes);
    const Crossovers crossovers =
        autotune(peers_, stream_.get(), largest, [&](Algorithm algorithm, std::size_t bytes) {
          call(algorithm, static_cast<char*>(buffer.get()), bytes, stream_.get());
        });
    deregister_buffer(buffer.get());
    peers_.run_step([&] {
      buffer.reset();
      check();
    });
    return crossovers;
  }

  Peers peers_;
  std::chrono::duration<double> deadline_;
  int max_blocks_;
  bool has_room_for_pdl_;
  bool processes_share_a_gpu_ = peers_.do_processes_share_a_gpu();
  bool uses_pdl_ = true;
  Stream stream_;  ///< Only the collective functions use it.
  PinnedMemory<std::uint32_t> failure_;
  DeviceMemory<> mailbox_;
  Window mailboxes_;
  std::vector<Window> windows_;
  DeviceComm comm_{};
};

}  // namespace detail
}  // namespace commroof::kernel
// NOLINTEND(modernize-use-ranges)
