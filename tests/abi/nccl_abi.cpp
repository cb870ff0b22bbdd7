// Compiles only if commroof's own declarations agree with nccl.h.

#include <nccl.h>

#include <type_traits>

#include "backends/nccl_api.hpp"

namespace {

using namespace commroof::backends::nccl;

template <class T>
using Ours = std::conditional_t<
    std::is_enum_v<T>, int,
    std::conditional_t<std::is_same_v<T, ncclUniqueId>, UniqueId,
                       std::conditional_t<std::is_same_v<T, ncclUniqueId*>, UniqueId*,
                                          std::conditional_t<std::is_same_v<T, ncclResult_t*>, Status*, T>>>>;

template <class Declared, class Result, class... Parameters>
constexpr bool matches(Result (* /*real*/)(Parameters...)) {
  return std::is_same_v<Declared, Ours<Result> (*)(Ours<Parameters>...)>;
}

static_assert(kSuccess == ncclSuccess && kInProgress == ncclInProgress && kFloat32 == ncclFloat32 &&
              kSum == ncclSum);
static_assert(sizeof(UniqueId) == sizeof(ncclUniqueId));
static_assert(matches<decltype(Api::get_version)>(ncclGetVersion));
static_assert(matches<decltype(Api::get_error_string)>(ncclGetErrorString));
static_assert(matches<decltype(Api::get_unique_id)>(ncclGetUniqueId));
static_assert(matches<decltype(Api::comm_init_rank)>(ncclCommInitRank));
static_assert(matches<decltype(Api::comm_destroy)>(ncclCommDestroy));
static_assert(matches<decltype(Api::all_reduce)>(ncclAllReduce));
static_assert(matches<decltype(Api::all_gather)>(ncclAllGather));
static_assert(matches<decltype(Api::reduce_scatter)>(ncclReduceScatter));
static_assert(matches<decltype(Api::comm_get_async_error)>(ncclCommGetAsyncError));
static_assert(matches<decltype(Api::get_last_error)>(ncclGetLastError));
static_assert(matches<decltype(Api::mem_alloc)>(ncclMemAlloc));
static_assert(matches<decltype(Api::mem_free)>(ncclMemFree));

}  // namespace
