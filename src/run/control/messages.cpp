#include "run/control/messages.h"

#include <algorithm>
#include <array>

#include "base/json.h"
#include "record/plan_json.h"

namespace corral::run {
namespace {

constexpr std::uint64_t kControlVersion = 1;
constexpr std::size_t kMaxRuleBytes = 512;
constexpr std::size_t kMaxGrantBytes = 4096;
constexpr auto kRequestNames = std::to_array<std::string_view>(
    {"waiting", "allow", "refuse", "status", "exec", "attach", "link", "ro", "rw", "publish"});

Json open_message(std::string_view message) {
  Json value = Json::parse(message).value_or(Json());
  const std::optional<std::uint64_t> version = value["version"].whole_number();
  if (!version) throw Error("the control message is malformed");
  if (version != kControlVersion) {
    throw Error("the run was started by another version of corral",
                {{"to change it", "use the corral that started it"}});
  }
  return value;
}

Json open_reply(std::string_view message) {
  Json value = open_message(message);
  if (const std::optional<std::string> reason = value["error"].text()) {
    std::vector<Fix> fixes;
    for (const Json& fix : value["fixes"].items()) {
      fixes.push_back({fix["label"].text().value_or(""), fix["action"].text().value_or("")});
    }
    throw Error(*reason, std::move(fixes));
  }
  return value;
}

void check_rule_size(const ControlRequest& request) {
  const std::size_t most = request.is_grant() ? kMaxGrantBytes : kMaxRuleBytes;
  if (request.rule.size() <= most) return;
  throw Error("the rule is longer than " + std::to_string(most) + " bytes");
}

}  // namespace

std::string encode_request(const ControlRequest& request) {
  check_rule_size(request);
  return Json::object({{"version", kControlVersion},
                       {"request", kRequestNames.at(static_cast<std::size_t>(request.kind))},
                       {"rule", request.rule},
                       {"private", request.allow_private},
                       {"command", request.command},
                       {"terminal", request.wants_terminal}})
      .compact();
}

ControlRequest decode_request(std::string_view message) {
  const Json value = open_message(message);
  const auto* const found = std::ranges::find(kRequestNames, value["request"].text().value_or(""));
  if (found == kRequestNames.end()) throw Error("the run does not know this request");
  ControlRequest request{static_cast<ControlRequest::Kind>(found - kRequestNames.begin()),
                         value["rule"].text().value_or(""), value["private"].is_true(),
                         value["command"].text().value_or(""), value["terminal"].is_true()};
  check_rule_size(request);
  return request;
}

std::string encode_reply(const std::vector<WaitingHost>& waiting) {
  Json hosts = Json::array();
  for (const WaitingHost& host : waiting) {
    hosts.push(Json::object({{"rule", host.rule}, {"seconds_left", host.seconds_left}}));
  }
  return Json::object({{"version", kControlVersion}, {"waiting", hosts}}).compact();
}

std::string encode_reply(const RunStatus& status) {
  Json reply = Json::object({{"version", kControlVersion}, {"detached", status.is_detached}});
  if (status.disk_reserve) reply.set("disk_reserve", *status.disk_reserve);
  if (status.use) {
    reply.set("cpu_ms", status.use->cpu.count())
        .set("memory", status.use->memory)
        .set("processes", status.use->processes);
  }
  return reply.compact();
}

std::string encode_reply(const GrantReply& grant) {
  Json notes = Json::array();
  for (const std::string& note : grant.notes) notes.push(note);
  return Json::object({{"version", kControlVersion},
                       {"notes", notes},
                       {"host_port", grant.port.host},
                       {"port", grant.port.inside}})
      .compact();
}

GrantReply decode_grant_reply(std::string_view message) {
  const Json value = open_reply(message);
  const auto port = [&](const char* key) {
    return static_cast<std::uint16_t>(value[key].whole_number().value_or(0));
  };
  GrantReply grant{.port = {port("host_port"), port("port")}};
  for (const Json& note : value["notes"].items()) grant.notes.push_back(note.text().value_or(""));
  return grant;
}

std::string encode_reply(const Error& refusal) {
  return Json::object({{"version", kControlVersion},
                       {"error", refusal.what()},
                       {"fixes", record::to_json(refusal.fixes())}})
      .compact();
}

std::vector<WaitingHost> decode_reply(std::string_view message) {
  const Json value = open_reply(message);
  std::vector<WaitingHost> waiting;
  for (const Json& host : value["waiting"].items()) {
    waiting.push_back(
        {host["rule"].text().value_or(""), host["seconds_left"].whole_number().value_or(0)});
  }
  return waiting;
}

RunStatus decode_status(std::string_view message) {
  const Json value = open_reply(message);
  RunStatus status{value["detached"].is_true(), {}, value["disk_reserve"].whole_number()};
  if (const std::optional<std::uint64_t> cpu = value["cpu_ms"].whole_number()) {
    status.use = {std::chrono::milliseconds(*cpu), value["memory"].whole_number().value_or(0),
                  static_cast<std::uint32_t>(value["processes"].whole_number().value_or(0))};
  }
  return status;
}

}  // namespace corral::run
