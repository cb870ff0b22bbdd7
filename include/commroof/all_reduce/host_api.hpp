// The all-reduce's host side, in plain C++. all_reduce.cuh adds the kernels and the element types.
#pragma once

#include "commroof/all_reduce/messages.hpp"
#include "commroof/communicator/host_api.hpp"

namespace commroof::kernel::detail {

/// One rank's end of the all-reduce. The rules of its communicator apply.
class AllReduceBase {
 public:
  /// Collective. The communicator must outlive it. If no crossovers are given, it measures them, unless
  /// processes share a GPU.
  AllReduceBase(KernelFinder find_kernel, CommunicatorBase& communicator,
                const std::optional<Crossovers>& crossovers)
      : find_kernel_(find_kernel), communicator_(communicator) {
    crossovers_ =
        communicator.prepare(find_kernel, crossovers, Algorithm::direct,
                             [&](Algorithm algorithm, char* buffer, std::size_t bytes, cudaStream_t stream) {
                               enqueue(plan_for(algorithm, {1, bytes}, communicator.limits()),
                                       Element::bfloat16, {buffer, buffer, bytes}, stream);
                             });
  }

  /// Enqueues output = the sum of all ranks' input, added in float and in rank order. The buffers must be
  /// identical or not overlap. If they are registered, they must lie at the same offsets on all ranks. One
  /// rank's operations must not run at the same time: use one stream, or order the streams.
  void sum(Element element, const void* input, void* output, std::size_t count, cudaStream_t stream) const {
    if (count == 0) {
      communicator_.check();
      return;
    }
    communicator_.require_usable();
    const Operands operands{static_cast<const char*>(input), static_cast<char*>(output),
                            count * bytes_of(element)};
    if (!is_aligned(input, bytes_of(element)) || !is_aligned(output, bytes_of(element)))
      throw Error("a buffer is not aligned to its elements.");
    if (input != output && overlap(input, operands.bytes, output, operands.bytes))
      throw Error("the input and the output overlap without being the same.");
    enqueue(plan(input, output, operands.bytes), element, operands, stream);
  }

  /// Returns the algorithm and the grid that `sum` would use for these buffers.
  [[nodiscard]] Plan plan(const void* input, const void* output, std::size_t bytes) const {
    const bool is_registered = communicator_.find(input, bytes) && communicator_.find(output, bytes);
    return plan_for(choose(crossovers_, bytes, is_registered), {1, bytes}, communicator_.limits());
  }

  [[nodiscard]] const Crossovers& crossovers() const { return crossovers_; }

 private:
  struct Operands {
    const char* input;
    char* output;
    std::size_t bytes;
  };

  [[nodiscard]] DirectMessage direct_message(Element element, const Operands& operands) const {
    const auto from = communicator_.find(operands.input, operands.bytes).value();
    const auto to = communicator_.find(operands.output, operands.bytes).value();
    DirectMessage message{{},
                          {},
                          operands.bytes,
                          signature_of({static_cast<std::size_t>(element), operands.bytes, from.window,
                                        from.offset, to.window, to.offset})};
    for (int rank = 0; rank < communicator_.peers().size(); ++rank) {
      message.input[rank] = communicator_.address_on(rank, from);
      message.output[rank] = communicator_.address_on(rank, to);
    }
    return message;
  }

  void enqueue(const Plan& plan, Element element, const Operands& operands, cudaStream_t stream) const {
    if (plan.algorithm == Algorithm::direct) {
      communicator_.enqueue(find_kernel_, element, plan, direct_message(element, operands), stream);
      return;
    }
    for (std::size_t done = 0; done < operands.bytes; done += kMaxLaunchBytes) {
      const Message message =
          make_message(element, operands.input + done, operands.output + done, operands.bytes - done);
      communicator_.enqueue(find_kernel_, element, plan, message, stream);
    }
  }

  KernelFinder find_kernel_;
  const CommunicatorBase& communicator_;
  Crossovers crossovers_;
};

}  // namespace commroof::kernel::detail
