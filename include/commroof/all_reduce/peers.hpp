// How the ranks' hosts talk, and how each GPU comes to reach the others' memory: by peer access within a
// process, and by CUDA IPC between processes.
#pragma once

#include <unistd.h>

#include <cstring>
#include <fstream>
#include <functional>
#include <optional>
#include <random>

#include "commroof/all_reduce/plan.hpp"
#include "commroof/all_reduce/runtime.hpp"

// NOLINTBEGIN(modernize-use-ranges): this is C++17.
namespace commroof::kernel {

/// A rank is a process or a thread.
struct Ranks {
  int rank;
  int size;
  /// Gives every rank's bytes in rank order, once all ranks have called it. They all pass equally many.
  std::function<std::vector<std::string>(const std::string& mine)> all_gather;
};

namespace detail {

/// The same buffer of every rank, at addresses that this rank's GPU can use.
struct Window {
  std::array<char*, kMaxRanks> of{};
  std::size_t bytes = 0;
  std::vector<Owned<void*, cudaIpcCloseMemHandle>> mappings{};

  /// Leaves the peers' memory mapped for good.
  void abandon() {
    for (auto& mapping : mappings) detail::abandon(mapping);
  }
};

/// What a rank tells the others of a buffer.
struct Offer {
  char* address;
  std::size_t bytes;
  cudaIpcMemHandle_t allocation;
  std::size_t offset;  ///< Within the allocation.
};

class Peers {
 public:
  /// Collective, as are all functions here that talk.
  explicit Peers(Ranks ranks) : ranks_(std::move(ranks)) {
    if (size() < 2 || size() > kMaxRanks)
      throw Error("the all-reduce takes 2 to 8 ranks, not " + std::to_string(size()) + ".",
                  Error::Code::unsupported);
    Place mine{};
    together([&] {
      if (rank() < 0 || rank() >= size())
        throw Error("the ranks must be numbered from 0 to one less than their size.");
      mine = own_place();
    });
    places_ = gather(mine);
    together([&] {
      for (int peer = 0; peer < size(); ++peer) open_way_to(peer);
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

  /// A step and then a barrier. If the step fails on one rank, all throw, so that none is left waiting.
  void together(const std::function<void()>& step) const {
    struct Complaint {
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
    std::optional<Complaint> refusal;
    for (const Complaint& complaint : gather(mine)) {
      if (complaint.text[0] == '\0') continue;
      if (complaint.code != Error::Code::unsupported) throw Error(complaint.text.data(), complaint.code);
      if (!refusal) refusal = complaint;
    }
    if (refusal) throw Error(refusal->text.data(), refusal->code);
  }

  [[nodiscard]] Window share(void* buffer, std::size_t bytes) const {
    Offer mine{static_cast<char*>(buffer), bytes, {}, 0};
    together([&] { describe_allocation(mine); });
    const std::vector<Offer> offers = gather(mine);
    Window window;
    window.bytes = bytes;
    together([&] {
      for (std::size_t peer = 0; peer < offers.size(); ++peer) {
        const Offer& offer = offers[peer];
        if (offer.bytes != bytes) throw Error("rank " + std::to_string(peer) + "'s buffer has another size.");
        window.of[peer] = offer.address;
        if (places_[peer].process == own().process) continue;
        window.mappings.push_back(make_owned<void*, cudaIpcCloseMemHandle>(
            "mapping a peer's memory, which needs GPUs with peer access and processes that share an IPC "
            "namespace",
            cudaIpcOpenMemHandle, offer.allocation, static_cast<unsigned>(cudaIpcMemLazyEnablePeerAccess)));
        window.of[peer] = static_cast<char*>(window.mappings.back().get()) + offer.offset;
      }
    });
    return window;
  }

  /// Each rank's kernel spins until its peers' run too, so ranks that share a GPU must all fit on it.
  [[nodiscard]] int blocks_that_fit() const {
    int blocks = kMaxBlocks;
    for (const Place& place : places_)
      blocks = std::min(blocks, std::max(place.multiprocessors / sharers_of(place), 1));
    return blocks;
  }

  /// A direct kernel that starts early waits on whole SMs. If all sharers but one do so, the rest must still
  /// hold everyone's packet kernel before it, at two blocks each.
  [[nodiscard]] bool leave_room_to_wait(int blocks) const {
    const int sharers = sharers_of(own());
    return 2 * (own().multiprocessors - ((sharers - 1) * blocks)) >= sharers * blocks;
  }

  /// Processes that share a GPU do, for milliseconds each.
  [[nodiscard]] bool take_turns() const {
    return std::any_of(places_.begin(), places_.end(), [&](const Place& one) {
      return std::any_of(places_.begin(), places_.end(), [&](const Place& other) {
        return one.gpu == other.gpu && one.process != other.process;
      });
    });
  }

 private:
  struct Place {
    std::array<char, 40> machine;
    std::uint64_t process;
    std::array<char, sizeof(cudaUUID_t)> gpu;
    int device;
    int multiprocessors;
  };

  static Place own_place() {
    // Containers repeat process ids, and a fork repeats a random number.
    static const std::uint64_t salt = std::random_device()();
    Place place{};
    place.process = (salt << 32) | static_cast<std::uint32_t>(getpid());
    // Unlike the host's name, this is the same in all of a machine's containers.
    std::ifstream("/proc/sys/kernel/random/boot_id").read(place.machine.data(), sizeof(place.machine));
    check(cudaGetDevice(&place.device), "asking for the current GPU");
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, place.device), "reading the GPU's properties");
    std::memcpy(place.gpu.data(), &properties.uuid, place.gpu.size());
    place.multiprocessors = properties.multiProcessorCount;
    return place;
  }

  [[nodiscard]] int sharers_of(const Place& place) const {
    const auto shares_it = [&](const Place& other) { return other.gpu == place.gpu; };
    return static_cast<int>(std::count_if(places_.begin(), places_.end(), shares_it));
  }

  [[nodiscard]] const Place& own() const { return places_[static_cast<std::size_t>(rank())]; }

  /// Another process may number the GPUs differently, or see one that this process does not.
  [[nodiscard]] std::optional<int> device_of(const Place& place) const {
    if (place.process == own().process) return place.device;
    int count = 0;
    check(cudaGetDeviceCount(&count), "counting the GPUs");
    for (int device = 0; device < count; ++device) {
      cudaDeviceProp properties{};
      check(cudaGetDeviceProperties(&properties, device), "reading a GPU's properties");
      if (std::memcmp(place.gpu.data(), &properties.uuid, place.gpu.size()) == 0) return device;
    }
    return std::nullopt;
  }

  void open_way_to(int peer) const {
    const Place& other = places_[static_cast<std::size_t>(peer)];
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
  void describe_allocation(Offer& offer) const {
    using AddressRange = int (*)(char** base, std::size_t* bytes, char* address);
    void* function = nullptr;
// The older call wherever it exists: a framework may bring a runtime older than the headers.
#if CUDART_VERSION >= 13000
    check(cudaGetDriverEntryPointByVersion("cuMemGetAddressRange", &function, 12000, cudaEnableDefault),
          "looking for cuMemGetAddressRange");
#else
    check(cudaGetDriverEntryPoint("cuMemGetAddressRange", &function, cudaEnableDefault),
          "looking for cuMemGetAddressRange");
#endif
    char* base = nullptr;
    std::size_t bytes = 0;
    if (function == nullptr || reinterpret_cast<AddressRange>(function)(&base, &bytes, offer.address) != 0 ||
        offer.bytes > static_cast<std::size_t>(base + bytes - offer.address))
      throw Error("the buffer does not lie within one allocation of cudaMalloc.");
    offer.offset = static_cast<std::size_t>(offer.address - base);
    const auto is_here = [&](const Place& place) {
      return place.process == own().process && place.gpu == own().gpu;
    };
    if (std::all_of(places_.begin(), places_.end(), is_here)) return;
    check(cudaIpcGetMemHandle(&offer.allocation, base), "sharing a buffer, which must come from cudaMalloc");
  }

  Ranks ranks_;
  std::vector<Place> places_;
};

}  // namespace detail
}  // namespace commroof::kernel
// NOLINTEND(modernize-use-ranges)
