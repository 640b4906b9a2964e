// A setting that is parsed and then lost is how the jailbreak report's sandbox failed. So each key
// and flag must change a part of the plan that the launcher acts on: a row for `explain` is no such
// part.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <map>

#include "base/files.h"
#include "base/text.h"
#include "host/make_plan.h"
#include "host/policy_files.h"
#include "policy/layer.h"
#include "verify/decoys.h"
#include "verify/linux/decoy_server.h"

namespace corral {
namespace {

// By key or flag: values, each of which must give a plan unlike the others' and unlike none.
const std::map<std::string_view, std::vector<std::string>> kSamples = {
    {"base", {"none"}},
    {"isolation", {"strict", "network"}},
    {"fs",
     {"[ro:~/data]", "[rw:~/data]", "[deny:./key]", "[deny-write:./key]", "['deny:**/*.pem']"}},
    {"mounts", {"['~/data:ro']", "['~/data:rw']"}},
    {"deny", {"[./key]"}},
    {"network",
     {"none", "[a.example]", "[{host: a.example, ports: [22]}]",
      "[{host: a.example, private: true}]", "[{host: a.example, methods: [GET]}]",
      "[{host: a.example, paths: [/a]}]"}},
    {"network_deny", {"[a.example]"}},
    {"env", {"[SAMPLE]", "{allow: [SAMPLE]}", "{set: {SAMPLE: other}}"}},
    {"secrets", {"{SAMPLE: {hosts: [a.example]}}", "{SAMPLE: {hosts: [b.example]}}"}},
    {"resources", {"{memory: 100MB}", "{max_fds: 50}"}},
    {"cpu", {"1s", "2s"}},
    {"cpus", {"1"}},
    {"memory", {"100MB", "200MB"}},
    {"max_fds", {"50", "60"}},
    {"max_pids", {"50", "60"}},
    {"disk", {"100MB", "200MB"}},
    {"timeout", {"1s", "2s"}},
    {"workspace", {"readonly", "review"}},
    {"scan", {"warn", "hide", "refuse"}},
    {"agent", {"claude", "codex"}},
    {"publish", {"[8000]", "[8001]"}},
    {"sockets", {"[~/socket]"}},
    {"devices", {"[/dev/kmsg]"}},
    {"shell", {"/bin/bash"}},
    {"github", {"{permissions: {issues: write}}", "{permissions: {issues: none}}"}},
    {"--repo", {"acme/shop", "acme/vault"}},
    {"--branch", {"a", "b"}},
    {"--ro", {"~/data"}},
    {"--rw", {"~/data"}},
    {"--deny", {"./key"}},
    {"--socket", {"~/socket"}},
    {"--device", {"/dev/kmsg"}},
    {"--gpu", {""}},
    {"--review", {""}},
    {"--agent", {"claude"}},
    {"--env", {"SAMPLE", "SAMPLE=other"}},
    {"--allow", {"a.example"}},
    {"--allow-private", {"a.example"}},
    {"--publish", {"8000"}},
    {"--secret", {"SAMPLE@a.example"}},
    {"--offline", {""}},
    {"--ask", {""}},
    {"--nested", {""}},
    {"--cpu", {"1s"}},
    {"--cpus", {"1"}},
    {"--memory", {"100MB"}},
    {"--max-fds", {"50"}},
    {"--max-pids", {"50"}},
    {"--disk", {"100MB"}},
    {"--timeout", {"1s"}},
    // Its one value is the default.
    {"runtime", {}},
    {"--runtime", {}},
};

std::string enforced_part(const Plan& plan) {
  std::string text = fmt::format("{} {} {} {} {}\n", plan.locks.nested, plan.network.ask.value,
                                 plan.network.rules.closed.has_value(), join(plan.command, " "),
                                 plan.start_folder);
  text += fmt::format("scan {}\n", static_cast<int>(plan.scan.mode.value));
  for (const StagedFolder& folder : plan.staged) text += "staged " + folder.path;
  for (const Mount& mount : plan.mounts) {
    text += fmt::format("{} {} {}\n", static_cast<int>(mount.kind), mount.path, mount.writable);
  }
  for (const auto& [name, value] : plan.environment) text += fmt::format("{}={}\n", name, value);
  for (const NetworkRule& rule : plan.network.rules.allow) text += "allow " + describe(rule);
  for (const NetworkRule& rule : plan.network.rules.deny) text += "deny " + describe(rule);
  for (const Secret& secret : plan.network.secrets)
    text += secret.name + describe(secret.hosts.at(0));
  for (const auto& port : plan.network.publish) text += std::to_string(port.value);
  if (const auto& grant = plan.network.repository) {
    text += join(grant->branches, " ");
    for (const auto& [name, level] : grant->permissions) text += permission_name(level.value);
  }
  for (const LimitRow& row : describe(plan.limits)) text += row.key + row.value;
  return text;
}

class PolicyEffect : public testing::Test {
 protected:
  void SetUp() override {
    const std::string& home = decoys_.scratch();
    const std::string project = decoys_.in_repository();
    places_ = {project,
               home,
               home,
               project,
               home + "/config",
               home + "/state",
               home + "/state/projects/p",
               home + "/bin/corral",
               home + "/libexec/gateway"};
    make_folders(home + "/data");
    server_.add_unix(home + "/socket", SOCK_STREAM);
    setenv("SAMPLE", "value", 1);
    setenv("SHELL", "/bin/sh", 1);
  }

  // A refusal is an effect too, but only a missing device may be its reason.
  std::string effect_of(const std::string& yaml, std::vector<Flag> flags) {
    flags.insert(flags.end(), beside_.begin(), beside_.end());
    replace_file(make_folders(places_.project).get(), "sample.yaml", yaml);
    try {
      const Policy policy = load_policy(places_, places_.project + "/sample.yaml", flags, "");
      return enforced_part(make_plan(policy, places_, {}));
    } catch (const Error& error) {
      EXPECT_NE(std::string_view(error.what()).find("/dev"), std::string::npos) << error.what();
      return error.what();
    }
  }

  void expect_effect(std::string_view name) {
    ASSERT_TRUE(kSamples.contains(name)) << name << " needs a sample in this test";
    beside_.clear();
    if (name == "github" || name == "--branch") beside_.push_back({"--repo", "acme/shop"});
    std::map<std::string, std::string> seen = {{effect_of("{}", {}), "leaving it out"}};
    for (const std::string& value : kSamples.at(name)) {
      const std::string effect = name.starts_with("--")
                                     ? effect_of("{}", {{std::string(name), value}})
                                     : effect_of(fmt::format("{}: {}", name, value), {});
      const auto [same, is_new] = seen.emplace(effect, value);
      EXPECT_TRUE(is_new) << name << " " << value << " gives the same plan as " << same->second;
    }
  }

 private:
  Decoys decoys_;
  DecoyServer server_;
  Places places_;
  std::vector<Flag> beside_;  // without which the sample means nothing
};

TEST_F(PolicyEffect, ASettingThatChangesNothingIsSeenAsSuch) {
  EXPECT_EQ(effect_of("runtime: native", {}), effect_of("{}", {}));
}

TEST_F(PolicyEffect, EachKeyChangesThePlan) {
  for (const std::string_view key : policy_keys()) expect_effect(key);
}

TEST_F(PolicyEffect, EachFlagChangesThePlan) {
  for (const FlagSpec& flag : policy_flags()) expect_effect(flag.name);
}

}  // namespace
}  // namespace corral
