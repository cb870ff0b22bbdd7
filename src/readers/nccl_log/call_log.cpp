#include "readers/nccl_log/call_log.hpp"

#include <charconv>

#include "readers/job_log/call_names.hpp"
#include "readers/parsed_file.hpp"
#include "result/datatype.hpp"
#include "util/regex.hpp"

namespace commroof::readers {
namespace {

constexpr std::size_t kMaxLoggedCalls = 100'000'000;
constexpr std::size_t kMaxCallKinds = 1'000'000;
constexpr std::size_t kMaxLoggedMembers = 1'000'000;

/// `arguments` is, for example, "count 8 datatype 7 op 0 root 0".
RecordedCall kind_of_call(std::string_view name, std::string_view arguments) {
  constexpr auto kTypes = names_of(Datatype{});
  constexpr auto kReductions = names_of(Reduction{});
  RecordedCall call{.operation = operation_name(name)};
  const auto words = split_words(arguments);
  if (words.size() != 8) return call;
  const auto type = static_cast<std::size_t>(parse_count(words[3]).value_or(kTypes.size()));
  const auto reduction = static_cast<std::size_t>(parse_count(words[5]).value_or(kReductions.size()));
  Strings parts{std::string(type < kTypes.size() ? kTypes.at(type) : "another type")};
  // The number of a custom reduction differs between ranks.
  if (contains(call.operation, "reduce") && reduction <= static_cast<std::size_t>(Reduction::avg))
    parts.emplace_back(kReductions.at(reduction));
  if (!call.operation.starts_with("all_") && call.operation != "reduce_scatter")
    parts.push_back(fmt::format("root {}", parse_count(words[7]).value_or(0)));
  call.elements = parse_bytes(words[1]);
  call.arguments = join(parts, ", ");
  return call;
}

}  // namespace

void CallLog::read_line(const InputLine& line, const DebugLine& debug) {
  if (line.unfinished || debug.is_torn) may_have_lost_lines_ = true;
  if (debug.is_call()) {
    if (!read_call(line, debug)) may_have_lost_lines_ = true;
  } else if (contains(debug.message, "comm 0x")) {
    read_communicator(debug, line.number);
  } else if (debug.message.starts_with("NCCL version") || debug.message.starts_with("Bootstrap")) {
    note_start();
  }
}

CallLog::Member*& CallLog::slot_of(const DebugLine& debug, std::string_view pointer) {
  const int pid = debug.pid.value_or(0);
  key_.assign(debug.host).append(pointer);
  for (unsigned shift = 0; shift < 32; shift += 8)
    key_ += static_cast<char>(static_cast<unsigned>(pid) >> shift);
  return by_pointer_[key_];
}

CallLog::Member* CallLog::add_member(const DebugLine& debug) {
  return &members_.emplace_back(Member{
      .host = std::string(debug.host), .pid = debug.pid, .gpu = debug.gpu, .is_from_the_start = has_start_});
}

/// This runs for most lines of a large log, so it uses no regular expression.
bool CallLog::read_call(const InputLine& line, const DebugLine& debug) {
  constexpr std::size_t kNowhere = std::string_view::npos;
  constexpr std::string_view kOpCount = ": opCount ";
  constexpr std::string_view kSize = " [nranks=";
  const std::string_view text = debug.message;
  const std::size_t name_end = text.find(':');
  const std::size_t size = text.rfind(kSize);
  const std::size_t pointer = size == kNowhere ? kNowhere : text.rfind(" comm ", size);
  const std::size_t arguments = pointer == kNowhere ? kNowhere : text.rfind(" count ", pointer);
  if (arguments == kNowhere || !debug.pid || calls_ == kMaxLoggedCalls ||
      by_pointer_.size() >= kMaxLoggedMembers)
    return false;

  Member*& member = slot_of(debug, text.substr(pointer + 6, size - pointer - 6));
  if (member == nullptr) member = add_member(debug);
  if (member->size == 0) std::from_chars(&text[size] + kSize.size(), text.data() + text.size(), member->size);
  const std::string_view name = text.substr(0, name_end);
  if (name == "Send" || name == "Recv") {
    member->has_transfers = true;
    return true;
  }
  key_.assign(name).append(text.substr(arguments, pointer - arguments));
  auto kind = kind_by_text_.find(key_);
  if (kind == kind_by_text_.end()) {
    if (kinds_.size() == kMaxCallKinds) return false;
    kind = kind_by_text_.emplace(key_, kinds_.size()).first;
    kinds_.push_back(kind_of_call(name, text.substr(arguments, pointer - arguments)));
  }
  LoggedCall& call = member->calls.emplace_back(LoggedCall{.kind = kind->second, .line = line.number});
  std::from_chars(&text[name_end] + kOpCount.size(), text.data() + text.size(), call.op_count, 16);
  ++calls_;
  return true;
}

void CallLog::read_communicator(const DebugLine& debug, std::int64_t line) {
  static const Regex kMember(R"(comm (0x\w+) rank (\d+) n[rR]anks (\d+) )");
  static const Regex kIdentity(R"(commId (0x\w+) |parent (0x\w+) (?:\w+Count (\d+) )?color (-?\d+) )");
  const auto match = kMember.search(debug.message);
  if (!match || by_pointer_.size() >= kMaxLoggedMembers) return;
  const auto identity = kIdentity.search(debug.message);
  std::string communicator = identity ? std::string((*identity)[1].substr(0, 32)) : "";
  if (identity && communicator.empty()) {
    constexpr std::size_t kMaxNameLength = 200;
    const Member* const parent = slot_of(debug, (*identity)[2]);
    if (parent != nullptr && !parent->communicator.empty() && parent->communicator.size() < kMaxNameLength)
      communicator = fmt::format("{}/{}/{}", parent->communicator, (*identity)[3], (*identity)[4]);
  }
  Member*& member = slot_of(debug, (*match)[1]);
  // The memory of a destroyed communicator is used again for the next.
  const bool is_start = contains(debug.message, "Init START") || contains(debug.message, "Init COMPLETE");
  if (member == nullptr || (is_start && (member->is_destroyed || !member->calls.empty())))
    member = add_member(debug);
  member->is_from_the_start = member->is_from_the_start || member->calls.empty();
  member->is_destroyed = member->is_destroyed || contains(debug.message, "Destroy ");
  // Any later line about the communicator shows that its ranks have met.
  member->starting_at = contains(debug.message, "Init START") ? std::optional(line) : std::nullopt;
  member->rank = parse_count((*match)[2]);
  member->size = parse_ranks((*match)[3]).value_or(0);
  if (!communicator.empty()) member->communicator = std::move(communicator);
}

}  // namespace commroof::readers
