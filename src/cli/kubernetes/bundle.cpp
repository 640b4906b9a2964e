// The pod reads the same documents as this machine does, so no key can be lost on the way. Only
// the names of bases change.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/kubernetes/job.h"
#include "plan/bridges.h"
#include "plan/network.h"
#include "policy/agent_profile.h"
#include "policy/bases.h"
#include "policy/floor.h"
#include "policy/srt/settings.h"

namespace corral::cli {
namespace {

policy::Folders pod_folders() {
  return {std::string(kPodHome), std::string(kPodProject), std::string(kPodProject),
          std::string(kPodConfig)};
}

Json node_as_json(const policy::YamlNode& node) {
  if (node.kind == policy::YamlNode::Kind::Null) return {};
  if (node.kind == policy::YamlNode::Kind::Text) return node.value;
  Json json = node.kind == policy::YamlNode::Kind::Map ? Json::object() : Json::array();
  for (const policy::YamlNode& child : node.children) {
    if (node.kind == policy::YamlNode::Kind::Map) {
      json.set(child.key, node_as_json(child));
    } else {
      json.push(node_as_json(child));
    }
  }
  return json;
}

class PolicyBundle {
 public:
  PolicyBundle(const host::Locations& locations, ExportedJob& job)
      : here_{locations.home, locations.project, locations.current, locations.config}, job_(job) {}

  [[nodiscard]] std::string name_in_pod(const std::string& path) const {
    if (path == join_path(here_.config, "config.yaml")) return "config.yaml";
    const std::vector<std::string>& files = job_.policy.files;
    return fmt::format("policy-{}.json", std::ranges::find(files, path) - files.begin());
  }

  // The file that lies on top of the user's own, if there is one.
  [[nodiscard]] std::optional<std::string> top_file(const Arguments& arguments) const {
    if (const auto named = arguments.value("--policy")) {
      return policy::expand_path(*named, {policy::Origin::Layer::Flag, "--policy"}, here_);
    }
    for (const char* name : {"corral.yaml", "egg.yaml"}) {
      std::string path = join_path(here_.project, name);
      if (std::ranges::count(job_.policy.files, path) > 0) return path;
    }
    return std::nullopt;
  }

  void add_file(const std::string& path) {
    const policy::Origin origin = policy::file_origin(policy::Origin::Layer::Project, path, here_);
    const std::optional<std::string> text = read_file(path, policy::kMaxPolicyBytes);
    if (!text) throw_errno("read", path);
    policy::YamlNode document = policy::parse_document(*text, origin);
    if (policy::is_srt_settings(document)) {
      throw policy::error_at(origin, "srt's settings grant this machine's files and variables",
                             {{"fix", "write a corral policy for the pods"}});
    }
    for (const policy::FileRule& rule : policy::read_layer(*text, origin, pod_folders()).fs.rules)
      check_path(rule);
    for (policy::YamlNode& entry : document.children) {
      if (entry.key == "base") rename_bases(entry, path);
    }
    job_.files[name_in_pod(path)] = node_as_json(document).indented() + "\n";
  }

  // A flag's path starts at the current folder, which in a pod may not be the project.
  [[nodiscard]] std::string as_rule(const policy::Flag& flag) const {
    const policy::Origin origin{policy::Origin::Layer::Flag, flag.name};
    std::string path = policy::expand_path(flag.value, origin, here_);
    path = in_project(path) ? "./" + std::string(relative_to(path, here_.project))
                            : abbreviate(path, here_.home);
    const std::string word = flag.name.substr(2);
    const auto access = static_cast<policy::Access>(std::ranges::find(policy::kAccessNames, word) -
                                                    policy::kAccessNames.begin());
    for (const policy::FileRule& rule :
         policy::parse_file_rules(access, path, origin, pod_folders()))
      check_path(rule);
    return word + ":" + path;
  }

 private:
  [[nodiscard]] bool in_project(std::string_view path) const {
    return is_within(path, here_.project) && !is_within(here_.home, here_.project);
  }

  void rename_bases(policy::YamlNode& node, const std::string& file) const {
    for (policy::YamlNode& child : node.children) rename_bases(child, file);
    if (node.kind != policy::YamlNode::Kind::Text || node.is("none")) return;
    node.value = "./" + name_in_pod(policy::base_path({std::string(trim(node.value)), node.origin},
                                                      file, here_));
  }

  // `rule` is as the pod would read it.
  void check_path(const policy::FileRule& rule) const {
    if (is_within(rule.path, kPodProject)) return;
    const std::string meant =
        is_within(rule.path, kPodHome)
            ? normalise(join_path(here_.home, relative_to(rule.path, kPodHome)))
            : rule.path;
    if (in_project(meant)) {
      throw policy::error_at(
          rule.origin, meant + " names the project by its place on this machine",
          {{"write it from the project",
            join_path("./" + std::string(relative_to(meant, here_.project)), rule.glob)}});
    }
    constexpr std::array kOfImage = {"/usr", "/opt", "/etc"};
    const auto holds_it = [&](std::string_view folder) { return is_within(rule.path, folder); };
    if (rule.access >= policy::Access::DenyWrite || rule.path == "/tmp" ||
        (rule.access == policy::Access::ReadOnly && std::ranges::any_of(kOfImage, holds_it))) {
      return;
    }
    throw policy::error_at(
        rule.origin,
        abbreviate(meant, here_.home) + " is a path on this machine, which a pod does not have",
        {{"fix", "put the files in the image under /opt, or in the repository"}});
  }

  policy::Folders here_;
  ExportedJob& job_;
};

[[noreturn]] void refuse_in_pod(const policy::Origin& origin, std::string_view what,
                                std::string fix) {
  throw policy::error_at(origin, fmt::format("a pod has no {}", what), {{"fix", std::move(fix)}});
}

void refuse_local_sources(const policy::Policy& policy) {
  const auto refuse = [](const policy::Origin& origin, const std::string& name) {
    refuse_in_pod(origin, "file or command of this machine's to get " + name + " from",
                  "take it from a variable, which the Job fills from a Secret");
  };
  for (const policy::Secret& secret : policy.secrets) {
    if (secret.source != policy::Secret::Source::Variable) refuse(secret.origin, secret.name);
  }
  if (!policy.repository || !policy.repository->token) return;
  const policy::TokenSource& token = *policy.repository->token;
  if (token.kind == policy::TokenSource::Kind::Command ||
      token.kind == policy::TokenSource::Kind::App) {
    refuse(token.origin, "the repository's token");
  }
}

// Without it the pod would send a gateway's key to the agent's maker.
void refuse_local_endpoint(const policy::AgentProfile& profile) {
  const policy::EndpointSetup& endpoints = profile.endpoints;
  const auto holds_placeholder = [](const auto& variable) {
    return variable.second.find(policy::placeholder_for("")) != std::string::npos;
  };
  const auto is_from_file = [](const policy::NetworkRule& host) {
    return host.origin.source.starts_with('~') || host.origin.source.starts_with('/');
  };
  if (std::ranges::any_of(profile.api_hosts, is_from_file) ||
      std::ranges::any_of(endpoints.variables, holds_placeholder)) {
    refuse_in_pod(profile.origin, "settings or cloud login of this machine's for the endpoint",
                  "name the endpoint and its key in variables, as ANTHROPIC_BASE_URL does");
  }
}

}  // namespace

void refuse_what_stays_here(const policy::Policy& policy) {
  if (policy.agent) refuse_local_endpoint(*policy.agent->profile);
  const std::string leave_out = "leave it out of the pods' policy";
  for (const auto* paths : {&policy.sockets, &policy.devices}) {
    if (!paths->empty()) refuse_in_pod(paths->front().origin, paths->front().value, leave_out);
  }
  if (policy.sign.value && policy.sign.origin.source != plan::kSigningAnswer)
    refuse_in_pod(policy.sign.origin, "signing key of yours", leave_out);
  if (policy.git_ssh.value) refuse_in_pod(policy.git_ssh.origin, "ssh of yours", leave_out);
  if (!policy.mcp.empty())
    refuse_in_pod(policy.mcp.front().origin, "MCP server of yours", leave_out);
  if (policy.gpu.value) refuse_in_pod(policy.gpu.origin, "GPU of this machine's", leave_out);
  if (policy.ask.value)
    refuse_in_pod(policy.ask.origin, "user to ask", "name the hosts with --allow");
  if (!policy.publish.empty()) {
    refuse_in_pod(policy.publish.front().origin, "browser beside it to publish to", leave_out);
  }
  for (const policy::NetworkRule& rule : policy.network.allow) {
    if (rule.kind != policy::NetworkRule::Kind::Localhost) continue;
    refuse_in_pod(rule.origin, "way to this machine's " + rule.text(),
                  "name a Service: --allow-private NAME.NAMESPACE.svc.cluster.local:PORT");
  }
  if (policy.agent && policy.agent->settings) {
    refuse_in_pod(policy.agent->settings->origin, policy.agent->settings->value,
                  "put the file in the image, and pass the agent's own flag for it");
  }
  if (policy.containers.value)
    refuse_in_pod(policy.containers.origin, "container engine", leave_out);
  if (policy.image) {
    refuse_in_pod(policy.image->origin, "store of images", "name the pod's own with --image");
  }
  if (policy.sudo.value) {
    refuse_in_pod(policy.sudo.origin, "later run to keep packages for",
                  "install them in the image");
  }
  if (policy.runtime.value != policy::Runtime::Native) {
    refuse_in_pod(policy.runtime.origin, "runsc",
                  "let the cluster supply it: --runtime-class NAME");
  }
  if (policy.repository && policy.workspace.value == policy::Workspace::Review) {
    refuse_in_pod(policy.workspace.origin, "user to apply a review", "review the pushed branch");
  }
  if (policy.repository && policy.fs.project_replaced) {
    throw policy::error_at(*policy.fs.project_replaced,
                           "this takes away the project's grant, which --repo needs for its clone",
                           {{"fix", leave_out}});
  }
  refuse_local_sources(policy);
}

void bundle_policy(const Arguments& arguments, const host::Locations& locations, ExportedJob& job) {
  PolicyBundle bundle(locations, job);
  for (const std::string& path : job.policy.files) bundle.add_file(path);
  if (job.policy.floor) {
    const policy::Origin origin{.source = std::string(policy::kFloorPath)};
    job.files[kPodFloor] =
        node_as_json(policy::parse_document(job.policy.floor->text, origin)).indented() + "\n";
  }

  std::vector<std::string> path_rules;
  const std::vector<policy::FlagSpec> passed = policy::policy_flags();
  job.words = {"--json"};
  for (const policy::Flag& flag : arguments.flags) {
    const auto spec = std::ranges::find(passed, flag.name, &policy::FlagSpec::name);
    if (flag.name == "--ro" || flag.name == "--rw" || flag.name == "--deny") {
      path_rules.push_back(bundle.as_rule(flag));
    } else if (spec != passed.end()) {
      job.words.push_back(spec->value.empty() ? flag.name : flag.name + "=" + flag.value);
    } else if (flag.name == "--quiet" || flag.name == "--yes") {
      job.words.push_back(flag.name);
    }
  }
  std::string top;
  if (const auto path = bundle.top_file(arguments)) top = bundle.name_in_pod(*path);
  if (!path_rules.empty()) {
    Json layer = Json::object({{"fs", path_rules}});
    if (!top.empty()) layer.set("base", "./" + top);
    top = "flags.json";
    job.files[top] = layer.indented() + "\n";
  }
  if (!top.empty()) job.words.push_back("--policy=" + join_path(kPodConfig, top));
}

}  // namespace corral::cli
