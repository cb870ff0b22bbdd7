#include <cuda/atomic>

#include "backends/cuda/norm_kernels.hpp"
#include "commroof/all_reduce_rmsnorm/algorithm.cuh"
#include "commroof/communicator/kernels.cuh"
#include "commroof/communicator/runtime.hpp"

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array is not for device code.
namespace commroof::backends::cuda {
namespace {

namespace detail = kernel::detail;
using Operands = kernel::RmsNormOperands<void>;

constexpr unsigned kMaxRowThreads = 1024;

struct alignas(detail::kVectorBytes) RowVector {
  detail::Payload halves[2];
};

__device__ float sum_over_block(float value) {
  __shared__ float of_warp[detail::kWarp];
  float sum[] = {value};
  const unsigned lane = threadIdx.x % detail::kWarp;
  if (const float own = detail::sum_over_warp(sum); lane == 0) of_warp[threadIdx.x / detail::kWarp] = own;
  detail::ptx::syncthreads_and(true);
  sum[0] = lane < blockDim.x / detail::kWarp ? of_warp[lane] : 0;
  return detail::sum_over_warp(sum);
}

/// A block takes a row. Up to a hidden size of 8192, each thread has one vector, which stays in registers.
template <class T>
__global__ void __launch_bounds__(kMaxRowThreads) add_and_norm(Operands operands) {
  const auto vectors = static_cast<unsigned>(operands.hidden * sizeof(T) / sizeof(RowVector));
  const std::size_t row = std::size_t{blockIdx.x} * vectors;
  RowVector* const output = static_cast<RowVector*>(operands.output) + row;
  RowVector* const new_residual = static_cast<RowVector*>(operands.new_residual) + row;
  const auto* const weights = static_cast<const RowVector*>(operands.weight);
  RowVector value{};
  RowVector weight{};
  float squares = 0;
  for (unsigned i = threadIdx.x; i < vectors; i += blockDim.x) {
    value = output[i];
    weight = weights[i];
    const RowVector residual = static_cast<const RowVector*>(operands.residual)[row + i];
    for (int half = 0; half < 2; ++half) {
      value.halves[half] = detail::add<T>(value.halves[half], residual.halves[half]);
      squares += detail::sum_of_squares<T>(value.halves[half]);
    }
    new_residual[i] = value;
  }
  const float factor = detail::ptx::reciprocal_root(
      (sum_over_block(squares) / static_cast<float>(operands.hidden)) + operands.epsilon);
  for (unsigned i = threadIdx.x; i < vectors; i += blockDim.x) {
    if (vectors > blockDim.x) {
      value = new_residual[i];
      weight = weights[i];
    }
    for (int half = 0; half < 2; ++half)
      value.halves[half] = detail::scaled<T>(value.halves[half], factor, weight.halves[half], 0);
    output[i] = value;
  }
}

/// It shares no arithmetic with the kernels that it checks. The test data is whole numbers, so the sum of
/// their squares is exact.
__global__ void check_norm(bench::NumberFormat format, Operands operands, MismatchCounters* counters) {
  using Counter = ::cuda::atomic_ref<std::uint64_t, ::cuda::thread_scope_device>;
  __shared__ std::uint64_t squares;
  const std::size_t row = blockIdx.x * operands.hidden;
  const auto number = [&](const void* buffer, std::size_t index) {
    return format.decode(static_cast<const std::uint16_t*>(buffer)[index]);
  };
  if (threadIdx.x == 0) squares = 0;
  detail::ptx::syncthreads_and(true);
  double own = 0;
  for (std::size_t i = row + threadIdx.x; i < row + operands.hidden; i += blockDim.x)
    own += number(operands.new_residual, i) * number(operands.new_residual, i);
  Counter(squares).fetch_add(static_cast<std::uint64_t>(own), ::cuda::memory_order_relaxed);
  detail::ptx::syncthreads_and(true);
  const double root =
      sqrt((static_cast<double>(squares) / static_cast<double>(operands.hidden)) + operands.epsilon);
  const double tolerance = 1.01 / (1U << format.digits);
  for (std::size_t i = threadIdx.x; i < operands.hidden; i += blockDim.x) {
    const double exact = number(operands.new_residual, row + i) / root * number(operands.weight, i);
    if (fabs(number(operands.output, row + i) - exact) <= tolerance * fabs(exact)) continue;
    Counter(counters->wrong).fetch_add(1, ::cuda::memory_order_relaxed);
    Counter(counters->first).fetch_min(row + i, ::cuda::memory_order_relaxed);
  }
}

const void* add_and_norm_for(kernel::Element element) {
  return element == kernel::Element::float16 ? detail::address_of(add_and_norm<__half>)
                                             : detail::address_of(add_and_norm<__nv_bfloat16>);
}

detail::Grid grid_for(const Operands& operands) {
  const std::size_t warps =
      detail::ceil_div(operands.hidden * detail::kNormElementBytes, detail::kWarp * sizeof(RowVector));
  return {static_cast<unsigned>(operands.tokens),
          std::min(static_cast<unsigned>(warps) * detail::kWarp, kMaxRowThreads)};
}

}  // namespace

void load_norm_kernels() {
  for (const void* function : {add_and_norm_for(kernel::Element::float16),
                               add_and_norm_for(kernel::Element::bfloat16), detail::address_of(check_norm)})
    detail::load_kernel(function);
}

void launch_add_and_norm(kernel::Element element, const Operands& operands, cudaStream_t stream) {
  detail::launch(add_and_norm_for(element), grid_for(operands), stream, operands);
}

void launch_norm_check(const bench::NumberFormat& format, const Operands& operands,
                       MismatchCounters* counters, cudaStream_t stream) {
  detail::launch(detail::address_of(check_norm), {static_cast<unsigned>(operands.tokens), 256}, stream,
                 format, operands, counters);
}

}  // namespace commroof::backends::cuda
// NOLINTEND(modernize-avoid-c-arrays)
