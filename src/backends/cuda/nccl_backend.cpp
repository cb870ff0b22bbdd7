#include <algorithm>

#include "backends/cuda/cuda_backend.hpp"
#include "backends/cuda/devices.hpp"
#include "backends/gpu.hpp"
#include "bench/transfers.hpp"
#include "util/text.hpp"

namespace commroof::backends {
namespace {

using bench::Operation;

constexpr Purpose kStarting{"starting the collective", true};

std::vector<int> gpus_of(const std::vector<Connection>& connections) {
  std::vector<int> gpus;
  std::ranges::transform(connections, std::back_inserter(gpus), &Connection::gpu);
  return gpus;
}

class NcclBackend final : public cuda::CudaBackend {
 public:
  NcclBackend(const NcclLibrary& library, const bench::Seat& seat, std::vector<Connection> connections,
              Registration registration, LineUp line_up)
      : CudaBackend(gpus_of(connections)),
        library_(library),
        api_(library.api()),
        ranks_(seat.ranks),
        registration_(registration),
        connections_(std::move(connections)),
        line_up_(std::move(line_up)) {}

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
    constexpr Purpose kDoing{"registering a buffer", true};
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

  void line_up(std::span<const Operation> tiny) override {
    constexpr Purpose kDoing{"lining up the ranks"};
    const int steps = line_up_.by_transfers ? bench::barrier_steps(line_up_.seat.ranks) : 1;
    for (int step = 0; step < steps; ++step) {
      library_.together(line_up_.by_transfers || tiny.size() > 1, kDoing, [&] {
        for (const Operation& own : tiny) enqueue_line_up(own, step, kDoing);
      });
    }
  }

  [[nodiscard]] bool lines_up_all_groups() const override { return !line_up_.whole_job.empty(); }

 private:
  void enqueue_line_up(Operation own, int step, Purpose purpose) const {
    const int member = own.member;
    nccl::Comm over = lines_up_all_groups()
                          ? line_up_.whole_job.at(static_cast<std::size_t>(member)).comm.get()
                          : comm(member);
    if (!line_up_.by_transfers) {
      library_.check(api_.all_reduce(address(member, own.input), address(member, own.output), 1,
                                     static_cast<int>(Datatype::float32), static_cast<int>(Reduction::sum),
                                     over, stream(member)),
                     purpose);
      return;
    }
    own.rank = line_up_.seat.first_rank + member;
    for (const bench::Transfer& transfer : bench::barrier_transfers(own, line_up_.seat.ranks, step))
      library_.check(start(Datatype::float32, transfer, member, over), purpose);
  }

  /// NCCL's allocator where it has one, as in nccl-tests: only its memory can be registered.
  MessageBuffer allocate_buffer(Bytes bytes) override {
    if (api_.mem_alloc == nullptr) return allocate_plainly(bytes);
    void* memory = nullptr;
    library_.check(api_.mem_alloc(&memory, bytes), {"allocating " + format_size(bytes)});
    return {memory, api_.mem_free};
  }

  void check_health() override {
    if (api_.comm_get_async_error == nullptr) return;
    check_health_of(connections_);
    check_health_of(line_up_.whole_job);
  }

  void check_health_of(const std::vector<Connection>& connections) const {
    for (const Connection& connection : connections) {
      nccl::Status status = nccl::kSuccess;
      library_.check(api_.comm_get_async_error(connection.comm.get(), &status), {"reporting its state"});
      if (status != nccl::kInProgress) library_.check(status, {"in the background"});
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
                     {"creating the operator", true});
      library_.check(start(call, op, operation), kStarting);
      library_.check(api_.destroy_operator(op, comm(operation.member)), {"destroying the operator"});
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
            library_.check(start(call.datatype, transfer, own.member, comm(own.member)), kStarting);
        }
      });
    }
  }

  nccl::Status start(Datatype type, const bench::Transfer& transfer, int member, nccl::Comm over) const {
    const auto invoke = [&](auto* function) {
      return function(address(member, transfer.region), transfer.region.bytes / size_of(type),
                      static_cast<int>(type), transfer.peer, over, stream(member));
    };
    return transfer.sends ? invoke(api_.send) : invoke(api_.receive);
  }

  const NcclLibrary& library_;
  const nccl::Api& api_;
  int ranks_;
  Registration registration_;
  std::vector<Connection> connections_;  // They go before the buffers that they may have registered.
  std::vector<void*> registrations_;     ///< Of each member's two buffers.
  LineUp line_up_;
};

}  // namespace

std::vector<Connection> connect(const NcclLibrary& library, const nccl::UniqueId& id, const bench::Seat& seat,
                                std::span<const int> gpus) {
  constexpr Purpose kDoing{"connecting the ranks"};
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
                                                  Registration registration, LineUp line_up) {
  return std::make_unique<NcclBackend>(library, seat, std::move(connections), registration,
                                       std::move(line_up));
}

}  // namespace commroof::backends
