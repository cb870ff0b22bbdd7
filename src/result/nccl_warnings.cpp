#include "result/nccl_warnings.hpp"

#include "util/regex.hpp"

namespace commroof {

WarningSeverity severity_of_warning(std::string_view message) {
  // A network that is not there is passed over, and the transport in use has a finding of its own.
  static const Regex kHarmless(
      "Failed to open libibverbs|^lib wrapper not initialized|"
      "NET/OFI (aws-ofi-nccl initialization failed|Only EFA provider is supported|"
      R"(Failed to initialize (sendrecv|rdma) protocol)|async event ?: (client reregistration|GID table change)|)"
      "GID table changed|is deprecated");
  static const Regex kError(
      R"((?i)(cuda|hip) failure|\b(cu|cuda|hip)[a-z]+ failed|Failed to CUDA|out of memory|Got (completion|CQE)|)"
      R"(RETRY_EXC_ERR|fatal (event|error)|Call to \w+ (failed|returned)|shared memory segment|failed to extend|)"
      "Duplicate GPU|algorithm/protocol available|any NET plugin|Error: network|message truncated|"
      R"(collective mismatch|no socket interface|no (IP|usable listening) interface|connect to \S+ (failed|returned)|)"
      "not working on this system|Request .* completed with error|Socket recv failed|Error ?: invalid|"
      "Invalid (rank|root|type|reduction|argument)");
  if (kHarmless.matches(message)) return WarningSeverity::harmless;
  return kError.matches(message) ? WarningSeverity::error : WarningSeverity::unknown;
}

}  // namespace commroof
