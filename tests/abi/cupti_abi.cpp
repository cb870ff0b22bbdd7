// Compiles only if the recorder's own declarations agree with cupti.h.

#include <cupti.h>

#include "plugins/recorder/cupti_api.hpp"

namespace {

namespace ours = commroof::recorder::cupti;

template <class Ours, class Theirs>
constexpr bool kIsSameWork =
    offsetof(Ours, start) == offsetof(Theirs, start) && offsetof(Ours, end) == offsetof(Theirs, end) &&
    offsetof(Ours, device) == offsetof(Theirs, deviceId) &&
    offsetof(Ours, stream) == offsetof(Theirs, streamId) &&
    offsetof(Ours, correlation) == offsetof(Theirs, correlationId);

template <class Theirs>
constexpr bool kIsSameKernel =
    kIsSameWork<ours::KernelRecord, Theirs> && offsetof(ours::KernelRecord, name) == offsetof(Theirs, name) &&
    offsetof(ours::KernelRecord, graph_node) == offsetof(Theirs, graphNodeId);

static_assert(kIsSameKernel<CUpti_ActivityKernel8> && kIsSameKernel<CUpti_ActivityKernel9>);
static_assert(kIsSameWork<ours::CopyRecord, CUpti_ActivityMemcpy5>);
static_assert(kIsSameWork<ours::CopyRecord, CUpti_ActivityMemset4>);
static_assert(kIsSameWork<ours::PeerCopyRecord, CUpti_ActivityMemcpyPtoP4>);
#if CUPTI_API_VERSION >= 130000
static_assert(kIsSameKernel<CUpti_ActivityKernel10> && kIsSameWork<ours::CopyRecord, CUpti_ActivityMemcpy6>);
#endif

static_assert(offsetof(ours::DriverCall, correlation) == offsetof(CUpti_CallbackData, correlationId));

constexpr bool are_equal(auto a, auto b) { return static_cast<int>(a) == static_cast<int>(b); }
static_assert(are_equal(ours::kCopy, CUPTI_ACTIVITY_KIND_MEMCPY) &&
              are_equal(ours::kMemset, CUPTI_ACTIVITY_KIND_MEMSET));
static_assert(are_equal(ours::kKernel, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
static_assert(are_equal(ours::kPeerCopy, CUPTI_ACTIVITY_KIND_MEMCPY2));
static_assert(are_equal(ours::kDriverDomain, CUPTI_CB_DOMAIN_DRIVER_API) &&
              are_equal(ours::kEntry, CUPTI_API_ENTER));
static_assert(are_equal(ours::kForcedFlush, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
static_assert(are_equal(ours::kHasSubscriber, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED));

}  // namespace
