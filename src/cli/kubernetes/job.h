#pragma once

// `corral export kubernetes`: a Job that runs corral in each pod. docs/sdk.md describes it.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "cli/options.h"

namespace corral::cli {

inline constexpr std::string_view kPodHome = "/home/agent";
inline constexpr std::string_view kPodProject = "/work";
inline constexpr std::string_view kPodConfig = "/policy/corral";  // where the ConfigMap is mounted
inline constexpr const char* kPodFloor = "floor.json";            // in the ConfigMap

using PodFiles = std::map<std::string, std::string>;

struct ExportedJob {
  std::string name;  // empty: named after its content
  std::string image;
  std::string runtime_class;
  std::string secret;  // the Secret's name
  bool has_apparmor = true;
  bool serves = false;      // the pod waits for kubectl exec, and has no command
  std::uint32_t tasks = 0;  // 0: one pod, with the command as it is
  std::uint32_t parallelism = 1;
  std::uint32_t retries = 0;
  std::string branch;  // to push the results to; with tasks, what each one's name starts with
  policy::Policy policy;
  PodFiles files;
  Words words;  // of `corral run`
};

std::vector<policy::FlagSpec> kubernetes_flags();
std::string export_kubernetes(const Arguments& arguments, const Words& command);

// Throws for whatever in the policy belongs to this machine.
void refuse_what_stays_here(const policy::Policy& policy);

// Adds the policy's files, as the pod must read them, and the flags that lead to them.
void bundle_policy(const Arguments& arguments, const host::Locations& locations, ExportedJob& job);

// One for each line that is not blank.
std::vector<std::string> read_tasks(const std::string& path);

Json kubernetes_objects(const ExportedJob& job);
Json egress_rules(const policy::NetworkPolicy& network);

}  // namespace corral::cli
