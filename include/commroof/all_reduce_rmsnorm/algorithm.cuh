// The fused all-reduce, residual add and RMSNorm, as a device function for a one-dimensional grid.
#pragma once

#include "commroof/all_reduce_rmsnorm/message.hpp"
#include "commroof/all_reduce_rmsnorm/squares.cuh"
#include "commroof/communicator/tiles.cuh"

// NOLINTBEGIN(modernize-avoid-c-arrays): see layout.hpp.
namespace commroof::kernel::detail {

/// One thread's share of a tile: a payload in each of the tile's segments, as far as the row reaches.
template <int MaxParts>
struct RowTile {
  __device__ __forceinline__ RowTile(const NormMessage& message, std::uint32_t tile, unsigned parts)
      : row(tile / message.tiles_per_row),
        first_segment((tile - (row * message.tiles_per_row)) * parts),
        column((first_segment * kSegmentBytes) + (threadIdx.x % kWarp * kPayloadBytes)),
        end(min((first_segment + parts) * kSegmentBytes, message.row_bytes)),
        row_start(row * message.row_bytes) {}

  __device__ __forceinline__ void load(const char* from_row, Payload (&parts)[MaxParts]) const {
#pragma unroll
    for (std::uint32_t part = 0, at = 0; part < MaxParts; ++part, at += kSegmentBytes)
      parts[part] = column + at < end ? *reinterpret_cast<const Payload*>(from_row + column + at) : Payload{};
  }

  /// Each lane takes one cache line of the tile.
  __device__ __forceinline__ void prefetch(const char* from_row) const {
    constexpr std::uint32_t kLineBytes = 128;
    const std::uint32_t at = (first_segment * kSegmentBytes) + (threadIdx.x % kWarp * kLineBytes);
    if (at < end) ptx::prefetch_to_l2(from_row + at);
  }

  __device__ __forceinline__ void store(char* to_row, const Payload (&parts)[MaxParts]) const {
#pragma unroll
    for (std::uint32_t part = 0, at = 0; part < MaxParts; ++part, at += kSegmentBytes) {
      if (column + at < end) *reinterpret_cast<Payload*>(to_row + column + at) = parts[part];
    }
  }

  std::uint32_t row;
  std::uint32_t first_segment;  ///< Within the row.
  std::uint32_t column;         ///< Where the thread's first payload starts within the row, in bytes.
  std::uint32_t end;            ///< Where the tile ends within the row.
  std::uint32_t row_start;
};

/// The fused multiply-adds are spelt out, so that the compiler rounds alike in every variant.
template <class T>
__device__ __forceinline__ float sum_of_squares(Payload payload) {
  float sum = 0;
#pragma unroll
  for (const std::uint32_t word : payload.at) {
    const float2 pair = ElementTraits<T>::widen(word);
    sum = fmaf(pair.y, pair.y, fmaf(pair.x, pair.x, sum));
  }
  return sum;
}

/// Lane i posts the sum of the tile's segment i.
template <class T, int MaxParts, class Board>
__device__ __forceinline__ void post_squares(const Board& board, const RowTile<MaxParts>& tile,
                                             const Payload (&parts)[MaxParts]) {
  float squares[MaxParts];
#pragma unroll
  for (int part = 0; part < MaxParts; ++part) squares[part] = sum_of_squares<T>(parts[part]);
  const float own = sum_over_warp(squares);
  const std::uint32_t segment = tile.first_segment + (threadIdx.x % kWarp);
  if (segment * kSegmentBytes < tile.end) board.post(tile.row, segment, own);
}

template <class T>
__device__ __forceinline__ Payload scaled(Payload values, float factor, Payload weights,
                                          float weight_offset) {
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const float2 value = ElementTraits<T>::widen(values.at[i]);
    const float2 weight = ElementTraits<T>::widen(weights.at[i]);
    values.at[i] = ElementTraits<T>::narrow(
        {value.x * factor * (weight.x + weight_offset), value.y * factor * (weight.y + weight_offset)});
  }
  return values;
}

template <class T, int MaxParts, class Board>
__device__ __forceinline__ void normalise(const Board& board, const NormMessage& message,
                                          const RowTile<MaxParts>& tile, Payload (&values)[MaxParts]) {
  // The weights arrive while the warp waits for the row's squares.
  Payload weights[MaxParts];
  tile.load(message.weight, weights);
  const float squares = board.sum_of_row(tile.row);
  const float factor = ptx::reciprocal_root(fmaf(squares, message.reciprocal_hidden, message.epsilon));
#pragma unroll
  for (int part = 0; part < MaxParts; ++part)
    values[part] = scaled<T>(values[part], factor, weights[part], message.weight_offset);
  tile.store(message.output + tile.row_start, values);
}

/// Unless each row has a block, a row is spread over many SMs. Each warp first sums all of
/// its tiles, and then normalises them, so it never waits for a warp that is waiting for it.
template <class T, int MaxRanks, Scheme How>
__device__ __forceinline__ void sum_and_normalise(const DeviceComm& comm, const NormMessage& message) {
  using Summer = TileSummer<T, MaxRanks, How>;
  using Tile = RowTile<Summer::kMaxParts>;
  const unsigned thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  const std::uint32_t tiles = message.rows * message.tiles_per_row;
  const std::uint32_t warps = min(gridDim.x * blockDim.x / kWarp, tiles);
  std::uint32_t number = thread / kWarp;
  Tile tile(message, number, Summer::parts(comm));
  Summer summer(comm, thread, message.signature);
  SquaresInMailbox board(comm, thread, message.segments_per_row);
  if (tile.row >= message.rows) return;
  // In a model, each layer's weights push all of this out of the cache. Here the misses overlap.
  summer.prefetch();
  board.prefetch(tile.row, tile.first_segment);
  tile.prefetch(message.weight);
  tile.prefetch(message.residual + tile.row_start);
  ptx::grid_dependency_wait();
  Payload parts[Summer::kMaxParts];
  Payload residuals[Summer::kMaxParts];
  // The loads of the next four lines are in flight at the same time.
  tile.load(message.input + tile.row_start, parts);
  summer.open();
  tile.load(message.residual + tile.row_start, residuals);
  board.open();
  while (true) {
    summer.sum(parts);
#pragma unroll
    for (int part = 0; part < Summer::kMaxParts; ++part) parts[part] = add<T>(parts[part], residuals[part]);
    tile.store(message.new_residual + tile.row_start, parts);
    if (message.is_block_per_row) break;
    post_squares<T>(board, tile, parts);
    if (number + warps >= tiles) break;
    tile = Tile(message, number += warps, Summer::parts(comm));
    tile.load(message.input + tile.row_start, parts);
    tile.load(message.residual + tile.row_start, residuals);
  }
  // If this came sooner, the next kernel's blocks would hold their SMs while this one waits for a slow peer.
  ptx::launch_dependents();
  summer.close();
  if (message.is_block_per_row) {
    const SquaresInBlock in_block(message.segments_per_row);
    post_squares<T>(in_block, tile, parts);
    normalise<T>(in_block, message, tile, parts);
    return;
  }
  // The last tile is still in registers. The thread reads the others back from where it has stored them.
  while (true) {
    normalise<T>(board, message, tile, parts);
    if (number < warps) break;
    tile = Tile(message, number -= warps, Summer::parts(comm));
    tile.load(message.new_residual + tile.row_start, parts);
  }
  board.close(warps, message.rows);
}

}  // namespace commroof::kernel::detail
// NOLINTEND(modernize-avoid-c-arrays)
