#include <algorithm>

#include "backends/cuda/cuda_backend.hpp"
#include "backends/cuda/devices.hpp"
#include "backends/gpu.hpp"
#include "bench/transfers.hpp"
#include "core/text.hpp"

namespace commroof::backends {
namespace {

using bench::Operation;

constexpr std::string_view kStarting = "starting the collective";

std::vector<int> gpus_of(const std::vector<Connection>& connections) {
  std::vector<int> gpus;
  std::ranges::transform(connections, std::back_inserter(gpus), &Connection::gpu);
  return gpus;
}

class NcclBackend final : public cuda::CudaBackend {
 public:
  NcclBackend(const NcclLibrary& library, const bench::Seat& seat, std::vector<Connection> connections,
              Registration registration)
      : CudaBackend(gpus_of(connections)),
        library_(library),
        api_(library.api()),
        ranks_(seat.ranks),
        registration_(registration),
        connections_(std::move(connections)) {}

  NcclBackend(const NcclBackend&) = delete;
  NcclBackend& operator=(const NcclBackend&) = delete;

  ~NcclBackend() override {
    const auto deregister =
        registration_ == Registration::symmetric ? api_.deregister_window : api_.deregister_buffer;
    for (std::size_t i = 0; i < registrations_.size(); ++i) {
      if (registrations_[i] != nullptr) (void)deregister(connections_[i / 2].comm.get(), registrations_[i]);
    }
  }

  [[nodiscard]] Library library() const override { return library_.description(); }

  void allocate(Bytes capacity) override {
    CudaBackend::allocate(capacity);
    if (registration_ == Registration::none) return;
    constexpr std::string_view kDoing = "registering a buffer";
    registrations_.resize(2 * connections_.size());
    library_.together(true, kDoing, [&] {
      for (std::size_t i = 0; i < registrations_.size(); ++i) {
        const auto member = static_cast<int>(i / 2);
        void* const buffer = address(member, {static_cast<bench::Buffer>(i % 2), 0, capacity});
        library_.check(registration_ == Registration::symmetric
                           ? api_.register_window(comm(member), buffer, capacity, &registrations_[i],
                                                  nccl::kSymmetricWindow)
                           : api_.register_buffer(comm(member), buffer, capacity, &registrations_[i]),
                       kDoing);
      }
    });
  }

  void enqueue(const Call& call, std::span<const Operation> operations) override {
    // The other libraries refuse what NCCL takes: an empty operation, and an alltoall in place.
    if (!library_.is_nccl() && operations.front().share == 0) return;
    const bool is_refused =
        !library_.is_nccl() && call.collective == Collective::alltoall && operations.front().is_in_place();
    if (!library_.has_call_for(call.collective) || is_refused) {
      enqueue_as_transfers(call, operations);
      return;
    }
    library_.together(operations.size() > 1, kStarting, [&] {
      for (const Operation& operation : operations) {
        if (call.reduction == Reduction::mulsum) {
          enqueue_mulsum(call, operation);
        } else {
          library_.check(start(call, static_cast<int>(call.reduction), operation), kStarting);
        }
      }
    });
  }

 private:
  /// NCCL's allocator where it has one, as in nccl-tests: only its memory can be registered.
  MessageBuffer allocate_buffer(Bytes bytes) override {
    if (api_.mem_alloc == nullptr) return allocate_plainly(bytes);
    void* memory = nullptr;
    library_.check(api_.mem_alloc(&memory, bytes), "allocating " + format_size(bytes));
    return {memory, api_.mem_free};
  }

  void check_health() override {
    if (api_.comm_get_async_error == nullptr) return;
    for (const Connection& connection : connections_) {
      nccl::Status status = nccl::kSuccess;
      library_.check(api_.comm_get_async_error(connection.comm.get(), &status), "reporting its state");
      if (status != nccl::kInProgress) library_.check(status, "in the background");
    }
  }

  [[nodiscard]] nccl::Comm comm(int member) const {
    return connections_.at(static_cast<std::size_t>(member)).comm.get();
  }

  nccl::Status start(const Call& call, int op, const Operation& operation) const {
    const int member = operation.member;
    const auto invoke = [&](auto* function, auto... further) {
      return function(address(member, operation.input), address(member, operation.output),
                      operation.share / size_of(call.datatype), static_cast<int>(call.datatype), further...,
                      comm(member), stream(member));
    };
    switch (call.collective) {
      case Collective::all_gather: return invoke(api_.all_gather);
      case Collective::reduce_scatter: return invoke(api_.reduce_scatter, op);
      case Collective::broadcast: return invoke(api_.broadcast, call.root);
      case Collective::reduce: return invoke(api_.reduce, op, call.root);
      case Collective::alltoall: return invoke(api_.alltoall);
      case Collective::gather: return invoke(api_.gather, call.root);
      case Collective::scatter: return invoke(api_.scatter, call.root);
      default: return invoke(api_.all_reduce, op);
    }
  }

  /// The operator lives for one call, as in nccl-tests.
  void enqueue_mulsum(const Call& call, const Operation& operation) const {
    const bench::Format format = bench::format_of(call.datatype);
    const std::uint32_t factor = bench::mulsum_factor(static_cast<std::uint32_t>(operation.rank));
    bench::with_bits_type(format.bytes, [&]<class Bits>(Bits scalar) {
      scalar = format.encode<Bits>(bench::WordFor<Bits>{factor});
      int op = 0;
      library_.check(api_.create_mulsum(&op, &scalar, static_cast<int>(call.datatype), nccl::kScalarOnHost,
                                        comm(operation.member)),
                     "creating the operator");
      library_.check(start(call, op, operation), kStarting);
      library_.check(api_.destroy_operator(op, comm(operation.member)), "destroying the operator");
    });
  }

  void enqueue_as_transfers(const Call& call, std::span<const Operation> operations) const {
    for (const Operation& own : operations) {
      if (call.collective == Collective::hypercube && !own.is_in_place())
        copy(own.member, address(own.member, own.output.part(own.share, own.rank)),
             address(own.member, own.input), own.share);
    }
    for (int step = 0; step < bench::transfer_steps(call.collective, ranks_); ++step) {
      library_.together(true, kStarting, [&] {
        for (const Operation& own : operations) {
          for (const bench::Transfer& transfer : bench::transfers_of(call, own, ranks_, step))
            library_.check(start(call.datatype, transfer, own.member), kStarting);
        }
      });
    }
  }

  nccl::Status start(Datatype type, const bench::Transfer& transfer, int member) const {
    const auto invoke = [&](auto* function) {
      return function(address(member, transfer.region), transfer.region.bytes / size_of(type),
                      static_cast<int>(type), transfer.peer, comm(member), stream(member));
    };
    return transfer.sends ? invoke(api_.send) : invoke(api_.receive);
  }

  const NcclLibrary& library_;
  const nccl::Api& api_;
  int ranks_;
  Registration registration_;
  std::vector<Connection> connections_;  // They go before the buffers that they may have registered.
  std::vector<void*> registrations_;     ///< Of each member's two buffers.
};

}  // namespace

std::vector<Connection> connect(const NcclLibrary& library, const nccl::UniqueId& id, const bench::Seat& seat,
                                std::span<const int> gpus) {
  constexpr std::string_view kDoing = "connecting the ranks";
  std::vector<nccl::Comm> comms(gpus.size());
  library.together(gpus.size() > 1, kDoing, [&] {
    for (std::size_t i = 0; i < gpus.size(); ++i) {
      cuda::use_gpu(gpus[i]);
      library.check(
          library.api().comm_init_rank(&comms[i], seat.ranks, id, seat.first_rank + static_cast<int>(i)),
          kDoing);
    }
  });
  std::vector<Connection> connections;
  connections.reserve(gpus.size());
  for (std::size_t i = 0; i < gpus.size(); ++i)
    connections.push_back({gpus[i], {comms[i], library.api().comm_destroy}});
  return connections;
}

std::unique_ptr<bench::Backend> open_nccl_backend(const NcclLibrary& library, const bench::Seat& seat,
                                                  std::vector<Connection> connections,
                                                  Registration registration) {
  return std::make_unique<NcclBackend>(library, seat, std::move(connections), registration);
}

}  // namespace commroof::backends
