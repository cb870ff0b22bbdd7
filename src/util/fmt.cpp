// Distributions ship no static fmt, and the binary must be easy to copy. So fmt's compiled half is built
// here.

#define FMT_HEADER_ONLY
#include <fmt/format.h>

[[gnu::used]] static std::string (*const kKeepVformat)(fmt::string_view, fmt::format_args) = fmt::vformat;
