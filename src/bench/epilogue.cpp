#include "bench/epilogue.hpp"

#include <algorithm>

namespace commroof::bench {

Epilogue epilogue_of(const Call& call, const Operation& operation) {
  const Bytes element = size_of(call.datatype);
  const auto [buffer, offset, bytes] = operation.output;
  const Bytes row = std::min(static_cast<Bytes>(call.hidden_size) * element, bytes);
  return {.residual = {Buffer::residual, offset, bytes},
          .new_residual = {Buffer::new_residual, offset, bytes},
          .weight = {Buffer::weight, 0, row},
          .tokens = bytes / row,
          .hidden_size = row / element};
}

std::vector<Bytes> in_whole_rows(const Call& call, std::vector<Bytes> sizes) {
  if (call.hidden_size == 0) return sizes;
  const Bytes element = size_of(call.datatype);
  const Bytes row = static_cast<Bytes>(call.hidden_size) * element;
  for (Bytes& size : sizes) size -= size % (size < row ? kHiddenMultiple * element : row);
  sizes.erase(std::ranges::unique(sizes).begin(), sizes.end());
  std::erase(sizes, 0);
  return sizes;
}

}  // namespace commroof::bench
