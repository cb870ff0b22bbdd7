#include "backends/cuda/cuda_backend.hpp"
#include "bootstrap/threads.hpp"
#include "plugins/kernels/operations.hpp"

namespace commroof::backends {
namespace {

class KernelBackend final : public cuda::CudaBackend {
 public:
  KernelBackend(const RankLayout& layout, bootstrap::RankGroup& threads, int thread,
                const KernelSettings& settings)
      : CudaBackend(layout, thread),
        threads_(threads),
        states_(static_cast<std::size_t>(layout.gpus_per_thread)) {
    kernel::CommunicatorOptions options;
    options.max_blocks = settings.blocks.value_or(options.max_blocks);
    options.deadline = settings.deadline.value_or(options.deadline);
    const bench::LocalRanks local = layout.local_ranks(thread, layout.gpus_per_thread);
    on_every_rank([&](int local_id, RankState& state) {
      const auto all_gather = [&layout, &state](const std::string& mine) {
        return layout.select_own_group(state.world->all_gather(mine));
      };
      const kernel::Ranks ranks{local.first_rank + local_id, local.comm_size, all_gather};
      state.operations.emplace(ranks, options, settings.crossovers);
    });
  }

  [[nodiscard]] std::optional<Note> setup_note(const Call& call) const override {
    return describe_crossovers(call.hidden_size > 0 ? operations_of(0).fused.crossovers()
                                                    : operations_of(0).plain.crossovers());
  }

  [[nodiscard]] std::optional<Choice> choice_for(const Call& call,
                                                 const bench::Operation& own) const override {
    const kernel::compiled::Operations& operations = operations_of(own.local_id);
    if (call.hidden_size == 0)
      return choice_of(operations.plain.plan(address(own.local_id, own.input),
                                             address(own.local_id, own.output), own.share));
    const bench::Epilogue epilogue = bench::epilogue_of(call, own);
    return choice_of(operations.fused.plan(epilogue.tokens, epilogue.hidden_size));
  }

  void allocate(Bytes capacity) override {
    CudaBackend::allocate(capacity);
    on_every_rank([&](int local_id, RankState& state) {
      for (const bench::Buffer buffer : {bench::Buffer::send, bench::Buffer::receive})
        state.operations->communicator.register_buffer(address(local_id, {buffer, 0, capacity}), capacity);
    });
  }

  void enqueue(const Call& call, std::span<const bench::Operation> operations) override {
    for (const bench::Operation& own : operations) {
      set_device(own.local_id);
      const kernel::Element element = kernel_element(call.datatype).value();
      if (call.hidden_size > 0) {
        operations_of(own.local_id).fused.run(element, norm_operands(call, own), stream(own.local_id));
        continue;
      }
      operations_of(own.local_id)
          .plain.sum(element, address(own.local_id, own.input), address(own.local_id, own.output),
                     own.share / size_of(call.datatype), stream(own.local_id));
    }
  }

  /// A kernel that times out ends without a CUDA error, so its failure word must be read afterwards.
  void wait() override {
    CudaBackend::wait();
    check_health();
  }

  void close() override {
    on_every_rank([](int /*local_id*/, RankState& state) { state.operations->communicator.close(); });
  }

 private:
  struct RankState {
    bootstrap::RankGroup* world = nullptr;  ///< It is valid only during `on_every_rank`.
    std::optional<kernel::compiled::Operations> operations;
  };

  /// The all-reduce's collective calls wait for all ranks, so each local rank needs a thread for them.
  void on_every_rank(const std::function<void(int local_id, RankState& state)>& step) {
    std::vector<std::exception_ptr> errors(states_.size());
    const auto count = static_cast<int>(states_.size());
    bootstrap::run_threads(threads_, count, [&](bootstrap::RankGroup& ranks, int local_id) {
      const auto at = static_cast<std::size_t>(local_id);
      states_[at].world = &ranks;
      try {
        use_gpu(gpu(local_id));
        step(local_id, states_[at]);
      } catch (const std::exception&) {
        errors[at] = std::current_exception();
      }
    });
    for (const std::exception_ptr& error : errors) {
      if (error) std::rethrow_exception(error);
    }
  }

  [[nodiscard]] const kernel::compiled::Operations& operations_of(int local_id) const {
    return states_.at(static_cast<std::size_t>(local_id)).operations.value();
  }

  void check_health() override {
    for (const RankState& state : states_) state.operations->communicator.check();
  }

  bootstrap::RankGroup& threads_;
  std::vector<RankState> states_;
};

}  // namespace

std::unique_ptr<bench::Backend> open_kernel_backend(const RankLayout& layout, bootstrap::RankGroup& threads,
                                                    int thread, const KernelSettings& settings) {
  return std::make_unique<KernelBackend>(layout, threads, thread, settings);
}

}  // namespace commroof::backends
