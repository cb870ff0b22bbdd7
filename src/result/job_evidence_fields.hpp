#pragma once

#include "result/job_evidence.hpp"
#include "result/machine_fields.hpp"

namespace commroof {

void describe_fields(auto& field, Is<RecordedCall> auto& call) {
  field("sequence", call.sequence);
  field("operation", call.operation);
  field("elements", call.elements);
  field("arguments", call.arguments);
  field("point_to_point", call.point_to_point);
  field("peers", call.peers);
  field("finished", call.finished);
  field("unusual", call.unusual);
  field("order", call.order);
  field("frame", call.frame);
  field("line", call.line);
}

void describe_fields(auto& field, Is<GroupProgress> auto& group) {
  field("name", group.name);
  field("description", group.description);
  field("members", group.members);
  field("rank_in_group", group.rank_in_group);
  field("last_entered", group.last_entered);
  field("last_enqueued", group.last_enqueued);
  field("calls", group.calls);
}

void describe_fields(auto& field, Is<RankProgress> auto& progress) {
  describe_fields(field, progress.source);
  field("rank", progress.rank);
  field("host", progress.host);
  field("pid", progress.pid);
  field("last_call_unix_s", progress.last_call_unix_s);
  field("running", progress.running);
  field("groups", progress.groups);
}

void describe_fields(auto& field, Is<LogMessage> auto& message) {
  field("signatures", message.signatures);
  describe_fields(field, message.first);
  field("time_s", message.time_s);
  field("lines", message.lines);
  field("ranks", message.ranks);
  field("hosts", message.hosts);
  field("blamed_ranks", message.blamed_ranks);
  field("blamed_hosts", message.blamed_hosts);
  field("peers", message.peers);
  field("frame", message.frame);
}

void describe_fields(auto& field, Is<Incident> auto& incident) {
  field("first_line", incident.first_line);
  field("last_line", incident.last_line);
  field("start_s", incident.start_s);
  field("end_s", incident.end_s);
  field("lines_after", incident.lines_after);
  field("messages", incident.messages);
  field("timeouts", incident.timeouts);
}

void describe_fields(auto& field, Is<RankHost> auto& place) {
  field("rank", place.rank);
  field("host", place.host);
}

void describe_fields(auto& field, Is<HostAddress> auto& place) {
  field("host", place.host);
  field("address", place.address);
}

void describe_fields(auto& field, Is<JobLog> auto& log) {
  field("file", log.file);
  field("ranks", log.ranks);
  field("start_s", log.start_s);
  field("deduplicated", log.deduplicated);
  field("hosts", log.hosts);
  field("addresses", log.addresses);
  field("context", log.context);
  field("incidents", log.incidents);
}

void describe_fields(auto& field, Is<RasRank> auto& rank) {
  field("rank", rank.rank);
  field("host", rank.host);
  field("pid", rank.pid);
  field("line", rank.line);
}

void describe_fields(auto& field, Is<RasCount> auto& count) {
  field("launched", count.launched);
  field("ranks", count.ranks);
  field("listed", count.listed);
}

void describe_fields(auto& field, Is<RasDisagreement> auto& disagreement) {
  field("communicator", disagreement.communicator);
  field("size", disagreement.size);
  field("operation", disagreement.operation);
  field("counts", disagreement.counts);
  field("unresponsive", disagreement.unresponsive);
}

void describe_fields(auto& field, Is<RasReport> auto& report) {
  describe_fields(field, report.source);
  field("timestamp", report.timestamp);
  field("ranks", report.ranks);
  field("disagreements", report.disagreements);
}

}  // namespace commroof
