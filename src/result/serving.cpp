#include "result/serving.hpp"

#include <algorithm>

namespace commroof {

std::string_view remedy_for(RequestFault::Kind kind) {
  constexpr std::array<std::string_view, 6> kRemedies{
      "Check that the server runs at that address, and how many connections it accepts.",
      "429 and 503 mean that the server is overloaded. For other codes, see its log.",
      "The server may have hung, or the requests may only be waiting in its queue. If it is merely slow, "
      "raise --timeout.",
      "Look for a crash in the server's log, and for a proxy that ends long replies.",
      "See the server's log.",
      "Check that the URL leads to an OpenAI-compatible server that streams."};
  return kRemedies.at(static_cast<std::size_t>(kind));
}

void add_fault(std::vector<RequestFault>& faults, const RequestFault& fault) {
  const auto like = std::ranges::find_if(faults, [&](const RequestFault& other) {
    // Each HTTP status is counted apart. Where it is unknown, only equal errors are sure to share it.
    const bool lacks_status = fault.kind == RequestFault::Kind::http_error && !fault.status;
    return other.kind == fault.kind && other.status == fault.status &&
           (!lacks_status || other.example == fault.example);
  });
  if (like == faults.end()) {
    faults.push_back(fault);
  } else {
    like->count =
        static_cast<int>(std::min<std::int64_t>(std::int64_t{like->count} + fault.count, INT32_MAX));
  }
}

}  // namespace commroof
