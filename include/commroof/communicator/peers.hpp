// How the ranks' hosts communicate, and how each GPU maps the others' memory: by peer access within a
// process, and by CUDA IPC between processes.
#pragma once

#include <unistd.h>

#include <cstring>
#include <fstream>
#include <functional>
#include <optional>
#include <random>

#include "commroof/communicator/plan.hpp"
#include "commroof/communicator/runtime.hpp"

// NOLINTBEGIN(modernize-use-ranges): this is C++17.
namespace commroof::kernel {

/// A rank is a process or a thread.
struct Ranks {
  int rank;
  int size;
  /// Returns every rank's bytes in rank order, once all have called it. All ranks pass the same length.
  std::function<std::vector<std::string>(const std::string& mine)> all_gather;
};

namespace detail {

/// The same buffer of every rank, at addresses that this rank's GPU can use.
struct Window {
  std::array<char*, kMostRanks> addresses{};
  std::size_t bytes = 0;
  std::vector<Owned<void*, cudaIpcCloseMemHandle>> mappings{};

  /// Leaves the peers' memory mapped until the process ends.
  void abandon() {
    for (auto& mapping : mappings) detail::abandon(mapping);
  }
};

/// What a rank tells its peers so that they can map its buffer.
struct IpcBuffer {
  char* address;
  std::size_t bytes;
  cudaIpcMemHandle_t allocation;
  std::size_t offset;  ///< Within the allocation.
};

class Peers {
 public:
  /// Collective, like `gather`, `run_step` and `share`.
  explicit Peers(Ranks ranks) : ranks_(std::move(ranks)) {
    if (size() < 2 || size() > kMostRanks)
      throw Error("the all-reduce needs 2 to 8 ranks, not " + std::to_string(size()) + ".",
                  Error::Code::unsupported);
    PeerInfo mine{};
    run_step([&] {
      if (rank() < 0 || rank() >= size()) throw Error("the rank must be from 0 to size - 1.");
      mine = own_info();
    });
    infos_ = gather(mine);
    run_step([&] {
      for (int peer = 0; peer < size(); ++peer) enable_peer_access(peer);
    });
  }

  [[nodiscard]] int rank() const { return ranks_.rank; }
  [[nodiscard]] int size() const { return ranks_.size; }

  template <class T>
  [[nodiscard]] std::vector<T> gather(const T& mine) const {
    const std::vector<std::string> answers =
        ranks_.all_gather({reinterpret_cast<const char*>(&mine), sizeof(T)});
    std::vector<T> all(static_cast<std::size_t>(size()));
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (answers.size() != all.size() || answers[i].size() != sizeof(T))
        throw Error("all_gather did not return what each rank passed to it.");
      std::memcpy(&all[i], answers[i].data(), sizeof(T));
    }
    return all;
  }

  /// Runs the step and then a barrier. If it fails on one rank, all throw, so that none is left waiting.
  void run_step(const std::function<void()>& step) const {
    struct StepError {
      std::array<char, 400> text;
      Error::Code code;
    } mine{};
    try {
      step();
    } catch (const std::exception& error) {
      ("rank " + std::to_string(rank()) + ": " + error.what()).copy(mine.text.data(), mine.text.size() - 1);
      if (const auto* own = dynamic_cast<const Error*>(&error)) mine.code = own->code();
    }
    // One rank's refusal must not hide another's fault.
    std::optional<StepError> refusal;
    for (const StepError& failed : gather(mine)) {
      if (failed.text[0] == '\0') continue;
      if (failed.code != Error::Code::unsupported) throw Error(failed.text.data(), failed.code);
      if (!refusal) refusal = failed;
    }
    if (refusal) throw Error(refusal->text.data(), refusal->code);
  }

  [[nodiscard]] Window share(void* buffer, std::size_t bytes) const {
    IpcBuffer mine{static_cast<char*>(buffer), bytes, {}, 0};
    run_step([&] { describe_allocation(mine); });
    const std::vector<IpcBuffer> all = gather(mine);
    Window window;
    window.bytes = bytes;
    run_step([&] {
      for (std::size_t peer = 0; peer < all.size(); ++peer) {
        const IpcBuffer& ipc = all[peer];
        if (ipc.bytes != bytes) throw Error("rank " + std::to_string(peer) + "'s buffer differs in size.");
        window.addresses[peer] = ipc.address;
        if (infos_[peer].process == own().process) continue;
        window.mappings.push_back(make_owned<void*, cudaIpcCloseMemHandle>(
            "mapping a peer's memory, which needs GPUs with peer access and processes that share an IPC "
            "namespace",
            cudaIpcOpenMemHandle, ipc.allocation, static_cast<unsigned>(cudaIpcMemLazyEnablePeerAccess)));
        window.addresses[peer] = static_cast<char*>(window.mappings.back().get()) + ipc.offset;
      }
    });
    return window;
  }

  /// Each rank's kernel spins until its peers' run too, so ranks that share a GPU must all fit on it.
  [[nodiscard]] int blocks_that_fit() const {
    int blocks = kMaxBlocks;
    for (const PeerInfo& info : infos_)
      blocks = std::min(blocks, std::max(info.multiprocessors / ranks_on_gpu_of(info), 1));
    return blocks;
  }

  /// With programmatic dependent launch, a direct kernel occupies whole SMs while it waits. If all ranks on a
  /// GPU but one do so, the other SMs must still hold every rank's packet kernel, at two blocks each.
  [[nodiscard]] bool have_room_for_pdl(int blocks) const {
    const int sharers = ranks_on_gpu_of(own());
    return 2 * (own().multiprocessors - ((sharers - 1) * blocks)) >= sharers * blocks;
  }

  /// Without MPS, the GPU then runs each of them for milliseconds at a time.
  [[nodiscard]] bool do_processes_share_a_gpu() const {
    return std::any_of(infos_.begin(), infos_.end(), [&](const PeerInfo& one) {
      return std::any_of(infos_.begin(), infos_.end(), [&](const PeerInfo& other) {
        return one.gpu == other.gpu && one.process != other.process;
      });
    });
  }

 private:
  struct PeerInfo {
    std::array<char, 40> machine;
    std::uint64_t process;
    std::array<char, sizeof(cudaUUID_t)> gpu;
    int device;
    int multiprocessors;
  };

  static PeerInfo own_info() {
    // Containers repeat process ids, and a fork repeats a random number.
    static const std::uint64_t salt = std::random_device()();
    PeerInfo info{};
    info.process = (salt << 32) | static_cast<std::uint32_t>(getpid());
    // Unlike the host's name, this is the same in all of a machine's containers.
    std::ifstream("/proc/sys/kernel/random/boot_id").read(info.machine.data(), sizeof(info.machine));
    check(cudaGetDevice(&info.device), "asking for the current GPU");
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, info.device), "reading the GPU's properties");
    std::memcpy(info.gpu.data(), &properties.uuid, info.gpu.size());
    info.multiprocessors = properties.multiProcessorCount;
    return info;
  }

  [[nodiscard]] int ranks_on_gpu_of(const PeerInfo& info) const {
    const auto shares_it = [&](const PeerInfo& other) { return other.gpu == info.gpu; };
    return static_cast<int>(std::count_if(infos_.begin(), infos_.end(), shares_it));
  }

  [[nodiscard]] const PeerInfo& own() const { return infos_[static_cast<std::size_t>(rank())]; }

  /// Another process may number the GPUs differently, or see one that this process does not.
  [[nodiscard]] std::optional<int> device_of(const PeerInfo& info) const {
    if (info.process == own().process) return info.device;
    int count = 0;
    check(cudaGetDeviceCount(&count), "counting the GPUs");
    for (int device = 0; device < count; ++device) {
      cudaDeviceProp properties{};
      check(cudaGetDeviceProperties(&properties, device), "reading a GPU's properties");
      if (std::memcmp(info.gpu.data(), &properties.uuid, info.gpu.size()) == 0) return device;
    }
    return std::nullopt;
  }

  void enable_peer_access(int peer) const {
    const PeerInfo& other = infos_[static_cast<std::size_t>(peer)];
    const std::string name = "rank " + std::to_string(peer);
    if (other.machine != own().machine)
      throw Error(name + " is on another machine.", Error::Code::unsupported);
    const std::optional<int> device = device_of(other);
    if (!device || *device == own().device) return;
    int reaches = 0;
    check(cudaDeviceCanAccessPeer(&reaches, own().device, *device), "asking about peer access");
    if (reaches == 0)
      throw Error("its GPU has no peer access to that of " + name + ".", Error::Code::unsupported);
    if (other.process != own().process) return;
    const cudaError_t status = cudaDeviceEnablePeerAccess(other.device, 0);
    if (status != cudaErrorPeerAccessAlreadyEnabled) check(status, "enabling peer access");
    (void)cudaGetLastError();
  }

  /// An IPC handle stands for a whole allocation, of which a framework's buffer is often a part. Getting one
  /// also proves that the memory is of the kind that peer access covers.
  void describe_allocation(IpcBuffer& ipc) const {
    using AddressRange = int (*)(char** base, std::size_t* bytes, char* address);
    void* function = nullptr;
// The older call is used wherever it exists, since a framework may bring a runtime older than the headers.
#if CUDART_VERSION >= 13000
    check(cudaGetDriverEntryPointByVersion("cuMemGetAddressRange", &function, 12000, cudaEnableDefault),
          "looking for cuMemGetAddressRange");
#else
    check(cudaGetDriverEntryPoint("cuMemGetAddressRange", &function, cudaEnableDefault),
          "looking for cuMemGetAddressRange");
#endif
    char* base = nullptr;
    std::size_t bytes = 0;
    if (function == nullptr || reinterpret_cast<AddressRange>(function)(&base, &bytes, ipc.address) != 0 ||
        ipc.bytes > static_cast<std::size_t>(base + bytes - ipc.address))
      throw Error("the buffer does not lie within one allocation of cudaMalloc.");
    ipc.offset = static_cast<std::size_t>(ipc.address - base);
    const auto is_here = [&](const PeerInfo& info) {
      return info.process == own().process && info.gpu == own().gpu;
    };
    if (std::all_of(infos_.begin(), infos_.end(), is_here)) return;
    check(cudaIpcGetMemHandle(&ipc.allocation, base), "sharing a buffer, which must come from cudaMalloc");
  }

  Ranks ranks_;
  std::vector<PeerInfo> infos_;
};

}  // namespace detail
}  // namespace commroof::kernel
// NOLINTEND(modernize-use-ranges)
