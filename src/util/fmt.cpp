// Distributions ship no static fmt, so its compiled half is built here to keep the binary portable.

#define FMT_HEADER_ONLY
#include <fmt/format.h>

[[gnu::used]] static std::string (*const kKeepVformat)(fmt::string_view, fmt::format_args) = fmt::vformat;
