#include "backends/cuda/cuda_backend.hpp"
#include "bench/transfers.hpp"

namespace commroof::backends {
namespace {

using bench::Operation;

constexpr CallPurpose kStarting{"starting the collective", true};

class NcclBackend final : public cuda::CudaBackend {
 public:
  NcclBackend(const RankLayout& layout, int thread, NcclSetup setup)
      : CudaBackend(layout, thread), ranks_(layout.ranks_in(layout.own_group())), setup_(std::move(setup)) {}

  ~NcclBackend() override {
    const auto deregister =
        setup_.registration == Registration::symmetric ? api_.deregister_window : api_.deregister_buffer;
    for (std::size_t i = 0; i < registrations_.size(); ++i) {
      if (registrations_[i] != nullptr) (void)deregister(setup_.comms[i / 2].get(), registrations_[i]);
    }
  }

  void allocate(Bytes capacity) override {
    CudaBackend::allocate(capacity);
    if (setup_.registration == Registration::none) return;
    constexpr CallPurpose kDoing{"registering a buffer", true};
    registrations_.resize(2 * setup_.comms.size());
    library_.in_group(true, kDoing, [&] {
      for (std::size_t i = 0; i < registrations_.size(); ++i) {
        const auto local_id = static_cast<int>(i / 2);
        void* const buffer = address(local_id, {static_cast<bench::Buffer>(i % 2), 0, capacity});
        library_.check(setup_.registration == Registration::symmetric
                           ? api_.register_window(comm(local_id), buffer, capacity, &registrations_[i],
                                                  nccl::kSymmetricWindow)
                           : api_.register_buffer(comm(local_id), buffer, capacity, &registrations_[i]),
                       kDoing);
      }
    });
  }

  void enqueue(const Call& call, std::span<const Operation> operations) override {
    // MSCCL and MSCCL++ refuse two things that NCCL accepts: an empty operation, and an in-place alltoall.
    if (!library_.is_nccl() && operations.front().share == 0) return;
    const bool is_refused =
        !library_.is_nccl() && call.collective == Collective::alltoall && operations.front().is_in_place();
    if (!library_.has_call_for(call.collective) || is_refused) {
      enqueue_as_transfers(call, operations);
      return;
    }
    library_.in_group(operations.size() > 1, kStarting, [&] {
      for (const Operation& operation : operations) {
        if (call.reduction == Reduction::mulsum) {
          enqueue_mulsum(call, operation);
        } else {
          library_.check(start(call, static_cast<int>(call.reduction), operation), kStarting);
        }
      }
    });
    if (call.hidden_size == 0) return;
    for (const Operation& operation : operations) {
      set_device(operation.local_id);
      cuda::launch_add_and_norm(kernel_element(call.datatype).value(), norm_operands(call, operation),
                                stream(operation.local_id));
    }
  }

  void device_barrier(std::span<const Operation> tiny) override {
    constexpr CallPurpose kDoing{"enqueuing a barrier"};
    const int steps =
        setup_.barrier_uses_send_recv ? bench::barrier_steps(setup_.barrier_ranks.comm_size) : 1;
    for (int step = 0; step < steps; ++step) {
      library_.in_group(setup_.barrier_uses_send_recv || tiny.size() > 1, kDoing, [&] {
        for (const Operation& own : tiny) enqueue_barrier_step(own, step, kDoing);
      });
    }
  }

  [[nodiscard]] bool barrier_spans_groups() const override { return !setup_.world_comms.empty(); }

 private:
  void enqueue_barrier_step(Operation own, int step, CallPurpose purpose) const {
    const int local_id = own.local_id;
    const std::vector<NcclComm>& comms = barrier_spans_groups() ? setup_.world_comms : setup_.comms;
    nccl::Comm barrier_comm = comms.at(static_cast<std::size_t>(local_id)).get();
    if (!setup_.barrier_uses_send_recv) {
      library_.check(api_.all_reduce(address(local_id, own.input), address(local_id, own.output), 1,
                                     static_cast<int>(Datatype::float32), static_cast<int>(Reduction::sum),
                                     barrier_comm, stream(local_id)),
                     purpose);
      return;
    }
    own.rank = setup_.barrier_ranks.first_rank + local_id;
    for (const bench::Transfer& transfer :
         bench::barrier_transfers(own, setup_.barrier_ranks.comm_size, step))
      library_.check(start(Datatype::float32, transfer, local_id, barrier_comm), purpose);
  }

  /// Like nccl-tests, this uses ncclMemAlloc where it exists, since only its memory can be registered.
  MessageBuffer allocate_buffer(Bytes bytes) override {
    if (api_.mem_alloc == nullptr) return CudaBackend::allocate_buffer(bytes);
    void* memory = nullptr;
    library_.check(api_.mem_alloc(&memory, bytes), {"allocating " + format_size(bytes)});
    return {memory, api_.mem_free};
  }

  void check_health() override {
    if (api_.comm_get_async_error == nullptr) return;
    check_health_of(setup_.comms);
    check_health_of(setup_.world_comms);
  }

  void check_health_of(const std::vector<NcclComm>& comms) const {
    for (const NcclComm& own : comms) {
      nccl::Status status = nccl::kSuccess;
      library_.check(api_.comm_get_async_error(own.get(), &status), {"reporting its state"});
      if (status != nccl::kInProgress) library_.check(status, {"running in the background"});
    }
  }

  [[nodiscard]] nccl::Comm comm(int local_id) const {
    return setup_.comms.at(static_cast<std::size_t>(local_id)).get();
  }

  nccl::Status start(const Call& call, int op, const Operation& operation) const {
    const int local_id = operation.local_id;
    const auto invoke = [&](auto* function, auto... further) {
      return function(address(local_id, operation.input), address(local_id, operation.output),
                      operation.share / size_of(call.datatype), static_cast<int>(call.datatype), further...,
                      comm(local_id), stream(local_id));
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
    const bench::NumberFormat format = bench::format_of(call.datatype);
    const std::uint32_t factor = bench::mulsum_factor(static_cast<std::uint32_t>(operation.rank));
    bench::with_bits_type(format.bytes, [&]<class Bits>(Bits scalar) {
      scalar = format.encode<Bits>(bench::WordFor<Bits>{factor});
      int op = 0;
      library_.check(api_.create_mulsum(&op, &scalar, static_cast<int>(call.datatype), nccl::kScalarOnHost,
                                        comm(operation.local_id)),
                     {"creating the operator", true});
      library_.check(start(call, op, operation), kStarting);
      library_.check(api_.destroy_operator(op, comm(operation.local_id)), {"destroying the operator"});
    });
  }

  void enqueue_as_transfers(const Call& call, std::span<const Operation> operations) const {
    for (const Operation& own : operations) {
      if (call.collective == Collective::hypercube && !own.is_in_place())
        copy(own.local_id, address(own.local_id, own.output.part(own.share, own.rank)),
             address(own.local_id, own.input), own.share);
    }
    for (int step = 0; step < bench::transfer_steps(call.collective, ranks_); ++step) {
      library_.in_group(true, kStarting, [&] {
        for (const Operation& own : operations) {
          for (const bench::Transfer& transfer : bench::transfers_of(call, own, ranks_, step))
            library_.check(start(call.datatype, transfer, own.local_id, comm(own.local_id)), kStarting);
        }
      });
    }
  }

  nccl::Status start(Datatype type, const bench::Transfer& transfer, int local_id, nccl::Comm over) const {
    const auto invoke = [&](auto* function) {
      return function(address(local_id, transfer.region), transfer.region.bytes / size_of(type),
                      static_cast<int>(type), transfer.peer, over, stream(local_id));
    };
    return transfer.sends ? invoke(api_.send) : invoke(api_.receive);
  }

  int ranks_;
  NcclSetup setup_;  // Its communicators are destroyed before the base class frees their registered buffers.
  const NcclLibrary& library_ = setup_.library;
  const nccl::Api& api_ = library_.api();
  std::vector<void*> registrations_;  ///< There are two for each local rank.
};

}  // namespace

std::unique_ptr<bench::Backend> open_nccl_backend(const RankLayout& layout, int thread, NcclSetup&& setup) {
  return std::make_unique<NcclBackend>(layout, thread, std::move(setup));
}

}  // namespace commroof::backends
