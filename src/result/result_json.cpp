#include "result/result_json.hpp"

#include "result/result_fields.hpp"

namespace commroof {

/// Results of release 0.1 have only the messages, and name a failure's arm at the start of its message.
static void read_failure_messages(const Json& json, Result& result) {
  Strings messages;
  read_json(member(json, "failures"), messages, ".failures");
  const std::vector<ArmState> arms = result.study ? result.study->arms : std::vector<ArmState>{};
  for (const std::string& message : messages) {
    Failure& failure = result.failures.emplace_back(Failure{.message = message});
    for (const ArmState& arm : arms) {
      if (message.starts_with(fmt::format("in the arm '{}' of ", arm.name))) failure.arm = arm.name;
    }
  }
}

/// Reports look up the ranks that a job refers to.
static void require_consistent(const TracedJob& job) {
  require_json(!job.ranks.empty(), ".jobs[].ranks", "a list with at least one rank");
  const auto require_rank = [&](std::size_t index, const char* path) {
    require_json(index < job.ranks.size(), path, "an index into the job's ranks");
  };
  for (const Straggler& straggler : job.stragglers)
    require_rank(straggler.index, ".jobs[].stragglers[].index");
  for (const TracedRank& rank : job.ranks) {
    for (const WaitForRank& wait : rank.waits_for)
      require_rank(wait.index, ".jobs[].ranks[].waits_for[].index");
  }
  for (const TracedTransfer& transfer : job.transfers) {
    require_json(transfer.bytes <= kGiB * kGiB && transfer.ranks != 0 && transfer.nodes != 0,
                 ".jobs[].transfers[]", "a transfer with a possible size and group");
  }
}

Json result_to_json_value(const Result& result) {
  Json json{{"format", kResultFormat}};
  json.update(to_json_value(result));
  Json& messages = json["failures"] = Json::array();
  for (const Failure& failure : result.failures) messages.push_back(failure.message);
  return json;
}

Result result_from_json_value(const Json& json) {
  int format = 0;
  require_json(json.contains("format"), ".format", "present");
  read_json(json["format"], format, ".format");
  if (format > kResultFormat) {
    throw InputError(fmt::format("this result has format {}, and {} reads up to format {}. Upgrade commroof.",
                                 format, product_version(), kResultFormat));
  }
  Result result;
  read_json(json, result, "");
  for (const TracedJob& job : result.jobs) require_consistent(job);
  if (result.failures.empty()) read_failure_messages(json, result);
  return result;
}

template <class T>
static void visit_texts(std::string_view key, T& value, const auto& visit) {
  if constexpr (kIsOptional<T>) {
    if (value) visit_texts(key, *value, visit);
  } else if constexpr (kIsVector<T>) {
    for (auto& item : value) visit_texts(key, item, visit);
  } else if constexpr (Is<T, std::string>) {
    visit(key, value);
  } else if constexpr (std::is_class_v<T>) {
    auto visit_field = [&](const char* name, auto& field) { visit_texts(name, field, visit); };
    describe_fields(visit_field, value);
  }
}

void for_each_text(Result& result, const std::function<void(std::string_view, std::string&)>& visit) {
  visit_texts("", result, visit);
}

std::string result_to_json(const Result& result) { return dump_json(result_to_json_value(result)); }

Result result_from_json(std::string_view text) {
  try {
    return result_from_json_value(Json::parse(text));
  } catch (const Json::exception& error) {
    throw InputError(error.what());
  }
}

}  // namespace commroof
