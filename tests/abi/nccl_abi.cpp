// Compiles only if commroof's own declarations agree with nccl.h.

#include <nccl.h>

#include <type_traits>

#include "backends/nccl_api.hpp"
#include "result/datatype.hpp"

namespace {

using namespace commroof::backends::nccl;
using commroof::Datatype;
using commroof::Reduction;

template <class T>
struct Counterpart {
  using Type = std::conditional_t<std::is_enum_v<T>, int, T>;
};
template <class T>
struct Counterpart<T*> {
  using Type = typename Counterpart<T>::Type*;
};
template <>
struct Counterpart<ncclUniqueId> {
  using Type = UniqueId;
};
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 27, 0)
template <>
struct Counterpart<ncclWindow_t> {
  using Type = void*;
};
#endif
template <>
struct Counterpart<ncclComm_t> {
  using Type = Comm;
};
template <>
struct Counterpart<cudaStream_t> {
  using Type = Stream;
};

template <class T>
using Ours = typename Counterpart<T>::Type;

template <class Declared, class Result, class... Parameters>
constexpr bool matches(Result (* /*real*/)(Parameters...)) {
  return std::is_same_v<Declared, Ours<Result> (*)(Ours<Parameters>...)>;
}

constexpr bool same(auto ours, auto theirs) { return static_cast<int>(ours) == static_cast<int>(theirs); }

static_assert(kInvalidArgument == ncclInvalidArgument && kInvalidUsage == ncclInvalidUsage);
static_assert(kSuccess == ncclSuccess && kInProgress == ncclInProgress &&
              kScalarOnHost == ncclScalarHostImmediate);
static_assert(same(Datatype::float32, ncclFloat32) && same(Datatype::bfloat16, ncclBfloat16) &&
              same(Datatype::uint64, ncclUint64));
static_assert(same(Reduction::max, ncclMax) && same(Reduction::min, ncclMin) &&
              same(Reduction::avg, ncclAvg));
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
static_assert(matches<decltype(Api::group_start)>(ncclGroupStart));
static_assert(matches<decltype(Api::group_end)>(ncclGroupEnd));
static_assert(matches<decltype(Api::broadcast)>(ncclBroadcast));
static_assert(matches<decltype(Api::reduce)>(ncclReduce));
static_assert(matches<decltype(Api::send)>(ncclSend));
static_assert(matches<decltype(Api::receive)>(ncclRecv));
static_assert(matches<decltype(Api::create_mulsum)>(ncclRedOpCreatePreMulSum));
static_assert(matches<decltype(Api::destroy_operator)>(ncclRedOpDestroy));
static_assert(matches<decltype(Api::register_buffer)>(ncclCommRegister));
static_assert(matches<decltype(Api::deregister_buffer)>(ncclCommDeregister));
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 28, 0)
static_assert(kSymmetricWindow == NCCL_WIN_COLL_SYMMETRIC && same(Datatype::f8e5m2, ncclFloat8e5m2));
static_assert(matches<decltype(Api::register_window)>(ncclCommWindowRegister));
static_assert(matches<decltype(Api::deregister_window)>(ncclCommWindowDeregister));
static_assert(matches<decltype(Api::alltoall)>(ncclAlltoAll));
static_assert(matches<decltype(Api::gather)>(ncclGather));
static_assert(matches<decltype(Api::scatter)>(ncclScatter));
#endif

}  // namespace
