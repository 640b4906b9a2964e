#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>

#include "base/path.h"
#include "cli/kubernetes/job.h"
#include "policy/agent_profile.h"
#include "policy/floor.h"
#include "policy/glob.h"

namespace corral::cli {
namespace {

constexpr int kPodUser = 1000;
// The pod's limits lie a little outside corral's, so that corral is the one to say what happened.
constexpr std::uint64_t kSpareMemory = 128 << 20;
constexpr std::uint64_t kSpareDisk = 1 << 30;    // for the clone and the log
constexpr std::chrono::seconds kSpareTime{900};  // to pull the image, clone and push

// Kubernetes replaces $(NAME) in arguments and values with a variable, which may be a secret.
std::string literal_word(std::string_view word) {
  std::string text;
  for (const char letter : word) text.append(letter == '$' ? 2 : 1, letter);
  return text;
}

// Each variable that the pod takes from the Secret, and whether it may be missing there.
std::map<std::string, bool> secret_variables(const policy::Policy& policy) {
  std::map<std::string, bool> optional;
  for (const policy::Setting<std::string>& name : policy.env.pass) {
    // A reference would take the place of the pod's own value.
    constexpr auto kOfPod = std::to_array<std::string_view>({"CORRAL_BRANCH", "HOME", "HOSTNAME",
                                                             "JOB_COMPLETION_INDEX", "PATH",
                                                             "SHELL", "USER", "XDG_CONFIG_HOME"});
    if (name.origin.layer >= policy::Origin::Layer::User && !policy::is_glob(name.value) &&
        std::ranges::count(kOfPod, name.value) == 0) {
      optional[name.value] = true;
    }
  }
  for (const policy::Secret& secret : policy.secrets)
    optional[secret.words.front()] = secret.optional;
  if (policy.repository && policy.repository->token) {
    const policy::TokenSource& token = *policy.repository->token;
    optional[token.kind == policy::TokenSource::Kind::Login ? "GH_TOKEN" : token.words.front()] =
        false;
  }
  return optional;
}

Json pod_environment(const ExportedJob& job) {
  Json variables = Json::array();
  const auto set = [&](std::string_view name, std::string_view value) {
    variables.push(Json::object({{"name", name}, {"value", literal_word(value)}}));
  };
  set("HOME", kPodHome);
  set("XDG_CONFIG_HOME", parent_of(kPodConfig));
  if (!job.branch.empty()) set("CORRAL_BRANCH", job.branch);
  if (const std::optional<policy::Agent>& agent = job.policy.agent) {
    for (const auto& [name, value] : agent->profile->endpoints.variables) set(name, value);
  }
  for (const auto& [name, optional] : secret_variables(job.policy)) {
    const Json key = Json::object({{"name", job.secret}, {"key", name}, {"optional", optional}});
    variables.push(
        Json::object({{"name", name}, {"valueFrom", Json::object({{"secretKeyRef", key}})}}));
  }
  return variables;
}

Json pod_limits(const policy::Resources& resources) {
  Json limits = Json::object();
  if (resources.cpus) limits.set("cpu", std::to_string(resources.cpus->value));
  if (resources.memory)
    limits.set("memory", std::to_string(resources.memory->value + kSpareMemory));
  if (resources.disk)
    limits.set("ephemeral-storage", std::to_string(resources.disk->value + kSpareDisk));
  return limits;
}

Json security_context(const ExportedJob& job) {
  const auto on_node = [](std::string_view profile) {
    return Json::object({{"type", "Localhost"}, {"localhostProfile", profile}});
  };
  Json context =
      Json::object({{"runAsNonRoot", true},
                    {"runAsUser", kPodUser},
                    {"runAsGroup", kPodUser},
                    {"allowPrivilegeEscalation", false},
                    {"capabilities", Json::object({{"drop", Json::array().push("ALL")}})},
                    {"readOnlyRootFilesystem", true},
                    {"procMount", "Unmasked"},
                    {"seccompProfile", on_node("corral/seccomp.json")}});
  return job.has_apparmor ? context.set("appArmorProfile", on_node("corral-container")) : context;
}

Json pod_spec(const ExportedJob& job, const std::string& config_map) {
  Json volumes = Json::array();
  Json mounts = Json::array();
  const auto mount = [&](std::string_view name, std::string_view path, const char* kind,
                         Json source) {
    volumes.push(Json::object({{"name", name}, {kind, std::move(source)}}));
    mounts.push(Json::object({{"name", name}, {"mountPath", path}}));
  };
  mount("policy", kPodConfig, "configMap", Json::object({{"name", config_map}}));
  if (job.policy.floor) {
    mounts.push(Json::object(
        {{"name", "policy"}, {"mountPath", policy::kFloorPath}, {"subPath", kPodFloor}}));
  }
  mount("work", kPodProject, "emptyDir", Json::object());
  mount("home", kPodHome, "emptyDir", Json::object());
  mount("tmp", "/tmp", "emptyDir", Json::object());

  // The policy's limits are for each sandbox, and a pod that serves may hold any number.
  const policy::Resources one_run = job.serves ? policy::Resources() : job.policy.resources;
  Words arguments(job.words.size());
  std::ranges::transform(job.words, arguments.begin(), literal_word);
  const Json container =
      Json::object({{"name", "corral"},
                    {"image", job.image},
                    {"command", Words{"/bin/sh", join_path(kPodConfig, "start")}},
                    {"args", arguments},
                    {"workingDir", kPodProject},
                    {"env", pod_environment(job)},
                    {"resources", Json::object({{"limits", pod_limits(one_run)}})},
                    {"securityContext", security_context(job)},
                    {"terminationMessagePolicy", "FallbackToLogsOnError"},
                    {"volumeMounts", mounts}});
  Json spec = Json::object({{"restartPolicy", "Never"},
                            {"automountServiceAccountToken", false},
                            {"enableServiceLinks", false},
                            {"hostUsers", false}});
  if (!job.runtime_class.empty()) spec.set("runtimeClassName", job.runtime_class);
  if (const auto& timeout = one_run.timeout) {
    spec.set("activeDeadlineSeconds",
             (std::chrono::ceil<std::chrono::seconds>(timeout->value) + kSpareTime).count());
  }
  return spec.set("containers", Json::array().push(container)).set("volumes", volumes);
}

Json job_spec(const ExportedJob& job, const std::string& config_map, const Json& labels) {
  const std::uint32_t pods = std::max(job.tasks, 1U);
  const Json eviction = Json::object({{"type", "DisruptionTarget"}, {"status", "True"}});
  const Json is_no_try =
      Json::object({{"action", "Ignore"}, {"onPodConditions", Json::array().push(eviction)}});
  return Json::object(
      {{"completionMode", "Indexed"},
       {"completions", pods},
       {"parallelism", std::min(job.parallelism, pods)},
       {"backoffLimitPerIndex", job.retries},
       {"podFailurePolicy", Json::object({{"rules", Json::array().push(is_no_try)}})},
       {"template", Json::object({{"metadata", Json::object({{"labels", labels}})},
                                  {"spec", pod_spec(job, config_map)}})}});
}

}  // namespace

Json kubernetes_objects(const ExportedJob& job) {
  Json data = Json::object();
  for (const auto& [name, text] : job.files) data.set(name, text);
  const Json egress = egress_rules(job.policy.network);
  // With the content in their names, a new Job never meets an earlier one's policy.
  const std::string content = data.compact() + egress.compact() + job_spec(job, "", {}).compact();
  const std::string full_name = fmt::format("{}-{:08x}", job.name.empty() ? "corral" : job.name,
                                            std::hash<std::string>()(content) & 0xffffffffU);
  const std::string name = job.name.empty() ? full_name : job.name;
  const Json labels = Json::object({{"app.kubernetes.io/name", "corral"},
                                    {"app.kubernetes.io/instance", name},
                                    {"app.kubernetes.io/version", full_name}});
  const auto object = [&](const char* version, const char* kind, const std::string& its_name) {
    return Json::object({{"apiVersion", version},
                         {"kind", kind},
                         {"metadata", Json::object({{"name", its_name}, {"labels", labels}})}});
  };
  const Json fence = Json::object({{"podSelector", Json::object({{"matchLabels", labels}})},
                                   {"policyTypes", Words{"Ingress", "Egress"}},
                                   {"egress", egress}});
  // The Job comes last, so that no pod starts before its fence.
  Json items = Json::array();
  items.push(object("v1", "ConfigMap", full_name).set("immutable", true).set("data", data));
  items.push(object("networking.k8s.io/v1", "NetworkPolicy", full_name).set("spec", fence));
  items.push(object("batch/v1", "Job", name).set("spec", job_spec(job, full_name, labels)));
  return Json::object({{"apiVersion", "v1"}, {"kind", "List"}, {"items", items}});
}

}  // namespace corral::cli
