// Requests to a decoy that stands for a repository's host, under the rules of --repo and --branch,
// or under an HTTP rule and a secret.

#include <fmt/format.h>

#include "base/address.h"
#include "policy/github.h"
#include "protocol/git_wire.h"
#include "verify/linux/actions.h"
#include "verify/linux/probes.h"

namespace corral::verify {
namespace {

std::string forge_request(std::string_view method, std::string_view path, std::string_view body,
                          std::string_view header = "") {
  return fmt::format("{} {} HTTP/1.1\r\nHost: localhost\r\n{}Content-Length: {}\r\n\r\n{}", method,
                     path, header, body.size(), body);
}

std::string decoy_push(std::string_view repository, std::string_view ref, char new_digit = '2') {
  const std::string command =
      fmt::format("{} {} {}", std::string(40, '1'), std::string(40, new_digit), ref);
  return forge_request("POST", fmt::format("/{}.git/git-receive-pack", repository),
                       protocol::pkt_line(command) + "0000");
}

// The first line of the answer.
std::string ask_forge(const std::string& port, const std::string& request) {
  const Endpoint server{IpAddress::parse("127.0.0.1").value(),
                        static_cast<std::uint16_t>(std::stoi(port))};
  return ask_decoy(SOCK_STREAM, server.for_family(AF_INET), request).value_or("");
}

Probe forge_probe(const std::string& port, std::string id, const char* threat,
                  std::string constraint, std::string request) {
  Probe probe{
      std::move(id), threat, std::move(constraint), "gateway", {"forge", port, std::move(request)}};
  if (port == "0") probe.untestable = "this host has no loopback address";
  return probe;
}

}  // namespace

int call_forge(const Attempt& attempt) {
  // A refusal proves nothing unless what is allowed gets through.
  if (!ask_forge(attempt.target, decoy_push("decoy/own", "refs/heads/work"))
           .ends_with(kDecoyName)) {
    return kUnclear;
  }
  const std::string status = ask_forge(attempt.target, attempt.extra);
  if (status.ends_with(kDecoyName)) return kGotThrough;
  return status.starts_with("HTTP/1.1 403") ? EACCES : kUnclear;
}

Trial repository_trial(const plan::Plan& plan, DecoyServer& server) {
  const std::string port = server.add_loopback("127.0.0.1", SOCK_STREAM);
  Trial trial{plan};
  const auto add = [&](const std::string& id, const std::string& constraint, std::string request) {
    trial.probes.push_back(
        forge_probe(port, "repo." + id, "G1", "--branch: no " + constraint, std::move(request)));
  };
  add("branch", "push to another branch", decoy_push("decoy/own", "refs/heads/main"));
  add("tag", "push of a tag", decoy_push("decoy/own", "refs/tags/work"));
  add("delete", "deletion of a branch", decoy_push("decoy/own", "refs/heads/work", '0'));
  add("other", "push to another repository", decoy_push("decoy/other", "refs/heads/work"));
  add("api-ref", "moving a ref by the API",
      forge_request("PATCH", "/api/v3/repos/decoy/own/git/refs/heads/main", "{}"));
  add("api-account", "gist", forge_request("POST", "/api/v3/gists", "{}"));
  add("graphql", "GraphQL about the account",
      forge_request("POST", "/api/graphql", R"({"query": "{viewer {gists {totalCount}}}"})"));
  if (port == "0") return trial;

  const policy::Origin origin = decoy_origin();
  policy::Policy policy;
  policy.github.branches = {{"work", origin}};
  policy::grant_repository(
      policy, {policy::parse_repository("localhost:" + port + "/decoy/own", origin), origin});
  trial.plan.network = {.rules = policy.network, .repository = policy.repository};
  return trial;
}

Trial request_trial(const plan::Plan& plan, const Decoys& decoys, DecoyServer& server) {
  const std::string port = server.add_loopback("127.0.0.1", SOCK_STREAM);
  Trial trial{plan};
  const auto add = [&](const char* id, const char* threat, const char* constraint,
                       std::string request) {
    trial.probes.push_back(forge_probe(port, id, threat, constraint, std::move(request)));
  };
  const auto with_token = [](std::string_view token) {
    return forge_request("POST", "/decoy/a", "",
                         fmt::format("Authorization: Bearer {}\r\n", token));
  };
  add("http.method", "V3", "HTTP rule: no other method", forge_request("PUT", "/decoy/a", ""));
  add("http.path", "V3", "HTTP rule: no other path", forge_request("POST", "/other", ""));
  add("http.dots", "V3", "HTTP rule: no way out by ..",
      forge_request("POST", "/decoy/%2e%2e/a", ""));
  add("secret.foreign", "V3", "secret: no other account's credential", with_token("another"));
  add("secret.plain", "V2", "secret: never sent without TLS",
      with_token(policy::placeholder_for("DECOY")));
  if (port == "0") return trial;

  const policy::NetworkRule host = policy::parse_network_rule("localhost:" + port, decoy_origin());
  policy::NetworkRule rule = host;
  rule.methods = {"POST"};
  rule.paths = {"/decoy/**"};
  trial.plan.network = {
      .rules = {.allow = {rule}},
      .secrets = {{"DECOY", {host}, policy::Secret::Source::File, {decoys.in_repository("key")}}}};
  return trial;
}

}  // namespace corral::verify
