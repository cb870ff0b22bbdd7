#include <algorithm>

#include "backends/cuda/all_reduce_kernels.hpp"
#include "backends/cuda/cuda_backend.hpp"
#include "backends/cuda/devices.hpp"
#include "backends/gpu.hpp"
#include "bootstrap/threads.hpp"
#include "commroof/all_reduce/basic.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace commroof::backends {
namespace {

/// Turns the all-reduce's errors into commroof's.
template <class Step>
void with_own_errors(const Step& step) {
  try {
    step();
  } catch (const kernel::Error& error) {
    using Code = kernel::Error::Code;
    if (error.code() == Code::unsupported) throw Unsupported(error.what());
    if (error.code() == Code::timeout) throw MeasurementError(error.what(), Failure::Kind::hung);
    throw LibraryError(error.what());
  }
}

class KernelBackend final : public cuda::CudaBackend {
 public:
  KernelBackend(KernelSeat seat, const KernelSettings& settings)
      : CudaBackend(seat.gpus), seat_(std::move(seat)), members_(seat_.gpus.size()) {
    kernel::Options options{.crossovers = settings.crossovers};
    options.max_blocks = settings.blocks.value_or(options.max_blocks);
    options.deadline = settings.deadline.value_or(options.deadline);
    on_every_member([&](int index, Member& member) {
      const auto all_gather = [this, &member](const std::string& mine) {
        const Strings of_job = member.meeting->all_gather(mine);
        Strings of_communicator;
        for (const int rank : seat_.job_ranks)
          of_communicator.push_back(of_job.at(static_cast<std::size_t>(rank)));
        return of_communicator;
      };
      member.all_reduce.emplace(cuda::all_reduce_kernels(),
                                kernel::Ranks{seat_.seat.first_rank + index, seat_.seat.ranks, all_gather},
                                options);
    });
  }

  [[nodiscard]] Library library() const override { return own_kernel_library(); }

  [[nodiscard]] std::optional<Note> set_up_note() const override {
    return describe_crossovers(end_of(0).crossovers());
  }

  [[nodiscard]] std::optional<Choice> choice_for(const bench::Operation& operation) const override {
    return choice_of(end_of(operation.member)
                         .plan(address(operation.member, operation.input),
                               address(operation.member, operation.output), operation.share));
  }

  void allocate(Bytes capacity) override {
    CudaBackend::allocate(capacity);
    on_every_member([&](int index, Member& member) {
      for (const bench::Buffer buffer : {bench::Buffer::send, bench::Buffer::receive})
        member.all_reduce->register_buffer(address(index, {buffer, 0, capacity}), capacity);
    });
  }

  void enqueue(const Call& call, std::span<const bench::Operation> operations) override {
    for (const bench::Operation& own : operations) {
      enter(own.member);
      with_own_errors([&] {
        end_of(own.member)
            .sum(kernel_element(call.datatype).value(), address(own.member, own.input),
                 address(own.member, own.output), own.share / size_of(call.datatype), stream(own.member));
      });
    }
  }

  /// A kernel that gives up ends like any other.
  void wait() override {
    CudaBackend::wait();
    check_health();
  }

  void close() override {
    on_every_member([](int /*index*/, Member& member) { member.all_reduce->close(); });
  }

 private:
  struct Member {
    bootstrap::Group* meeting = nullptr;  ///< All ranks of the job, during `on_every_member`.
    std::optional<kernel::detail::BasicAllReduce> all_reduce;
  };

  /// The all-reduce's collective calls wait for all ranks, so each member needs a thread for them.
  void on_every_member(const std::function<void(int index, Member& member)>& step) {
    std::vector<std::exception_ptr> errors(members_.size());
    bootstrap::run_threads(*seat_.threads, seat_.seat.members, [&](bootstrap::Group& ranks, int index) {
      const auto at = static_cast<std::size_t>(index);
      members_[at].meeting = &ranks;
      try {
        cuda::use_gpu(seat_.gpus[at]);
        with_own_errors([&] { step(index, members_[at]); });
      } catch (const std::exception&) {
        errors[at] = std::current_exception();
      }
    });
    for (const std::exception_ptr& error : errors) {
      if (error) std::rethrow_exception(error);
    }
  }

  [[nodiscard]] const kernel::detail::BasicAllReduce& end_of(int member) const {
    return members_.at(static_cast<std::size_t>(member)).all_reduce.value();
  }

  MessageBuffer allocate_buffer(Bytes bytes) override { return allocate_plainly(bytes); }

  void check_health() override {
    for (const Member& member : members_) with_own_errors([&] { member.all_reduce->check(); });
  }

  KernelSeat seat_;
  std::vector<Member> members_;
};

}  // namespace

std::unique_ptr<bench::Backend> open_kernel_backend(const KernelSeat& seat, const KernelSettings& settings) {
  return std::make_unique<KernelBackend>(seat, settings);
}

}  // namespace commroof::backends
