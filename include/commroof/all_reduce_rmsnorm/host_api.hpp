// The fused operation's host side, in plain C++. all_reduce_rmsnorm.cuh adds the kernels and the element
// types.
#pragma once

#include "commroof/all_reduce_rmsnorm/message.hpp"
#include "commroof/communicator/host_api.hpp"

namespace commroof::kernel::detail {

/// Throws unless the kernels can take these operands.
inline void require_valid(Element element, const RmsNormOperands<void>& operands) {
  if (!can_normalise(element, Scheme::one_shot))
    throw Error("the fused RMSNorm takes only half and bfloat16.");
  if (operands.hidden == 0 || operands.hidden % (kPayloadBytes / kNormElementBytes) != 0 ||
      operands.hidden > kMaxHidden)
    throw Error("the hidden size must be a multiple of 4, from 4 to " + std::to_string(kMaxHidden) +
                ", not " + std::to_string(operands.hidden) + ".");
  if (!std::isfinite(operands.epsilon) || operands.epsilon < 0)
    throw Error("epsilon must be finite, and 0 or more.");
  if (operands.tokens == 0) return;
  const auto [input, residual, weight, output, new_residual] = std::array<const void*, 5>{
      operands.input, operands.residual, operands.weight, operands.output, operands.new_residual};
  for (const void* buffer : {input, residual, weight, output, new_residual}) {
    if (buffer == nullptr || !is_aligned(buffer, kPayloadBytes))
      throw Error("a buffer is null, or not aligned to 8 bytes.");
  }
  const std::size_t row = operands.hidden * kNormElementBytes;
  const std::size_t bytes = operands.tokens * row;
  const auto clash = [&](const void* written, const void* other) {
    return overlap(written, bytes, other, bytes);
  };
  if ((output != input && clash(output, input)) ||
      (new_residual != residual && clash(new_residual, residual)) || clash(output, residual) ||
      clash(new_residual, input) || clash(output, new_residual) || overlap(output, bytes, weight, row) ||
      overlap(new_residual, bytes, weight, row))
    throw Error(
        "buffers overlap. Only the output may be the input, and the new residual may be the residual.");
}

/// One rank's end of the fused all-reduce, residual add and RMSNorm. The rules of its communicator apply.
class AllReduceRmsNormBase {
 public:
  /// Collective. The communicator must outlive it. If no crossovers are given, it measures them, unless
  /// processes share a GPU. There is no direct algorithm, so only `two_shot_from` counts.
  AllReduceRmsNormBase(KernelFinder find_kernel, CommunicatorBase& communicator,
                       const std::optional<Crossovers>& crossovers)
      : find_kernel_(find_kernel), communicator_(communicator) {
    crossovers_ = communicator.prepare(
        find_kernel, crossovers, Algorithm::two_shot,
        [&](Algorithm algorithm, char* buffer, std::size_t bytes, cudaStream_t stream) {
          char* const residual = buffer + kMaxAutotuneBytes;
          const std::size_t row = std::min(bytes, kAutotuneRowBytes);
          enqueue(plan_for_norm(algorithm, {bytes / row, row}, communicator.limits()), Element::bfloat16,
                  {buffer, residual, residual + kMaxAutotuneBytes, buffer, residual, bytes / row,
                   row / kNormElementBytes},
                  stream);
        });
  }

  /// Enqueues, for each token:
  ///   new_residual = the sum of all ranks' input, rounded, + residual
  ///   output       = new_residual / sqrt(mean(new_residual^2) + epsilon) * (weight + weight_offset)
  /// One rank's operations must not run at the same time: use one stream, or order the streams.
  void run(Element element, const RmsNormOperands<void>& operands, cudaStream_t stream) const {
    communicator_.require_usable();
    require_valid(element, operands);
    enqueue(plan(operands.tokens, operands.hidden), element, operands, stream);
  }

  /// Returns the algorithm and the grid that `run` would use.
  [[nodiscard]] Plan plan(std::size_t tokens, std::size_t hidden) const {
    const Rows rows{tokens, hidden * kNormElementBytes};
    return plan_for_norm(choose(crossovers_, rows.count * rows.bytes_each, false), rows,
                         communicator_.limits());
  }

  [[nodiscard]] const Crossovers& crossovers() const { return crossovers_; }

 private:
  void enqueue(const Plan& plan, Element element, const RmsNormOperands<void>& operands,
               cudaStream_t stream) const {
    for (std::size_t row = 0; row < operands.tokens;) {
      const NormMessage message = make_norm_message(element, operands, plan, row);
      communicator_.enqueue(find_kernel_, element, plan, message, stream);
      row += message.rows;
    }
  }

  KernelFinder find_kernel_;
  const CommunicatorBase& communicator_;
  Crossovers crossovers_;
};

}  // namespace commroof::kernel::detail
