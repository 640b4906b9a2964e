// A setting that is parsed and then lost is how the jailbreak report's sandbox failed. So each key
// and flag must change a part of the plan that the launcher acts on: a row for `explain` is no such
// part.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <map>

#include "base/files.h"
#include "base/text.h"
#include "plan/bridges.h"
#include "policy/layer.h"
#include "run/prepare/make_plan.h"
#include "run/prepare/policy_files.h"
#include "verify/decoys.h"
#include "verify/linux/decoy_server.h"

namespace corral::verify {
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
    {"disk_reserve", {"0", "5GB"}},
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
    {"sign", {"true"}},
    {"--sign", {""}},
    {"git_ssh", {"true"}},
    {"--git-ssh", {""}},
    {"mcp", {"[a]", "[b]", "[a@a.example]"}},
    {"--mcp", {"a"}},
    {"desktop", {"false"}},
    {"--nested", {""}},
    {"--cpu", {"1s"}},
    {"--cpus", {"1"}},
    {"--memory", {"100MB"}},
    {"--max-fds", {"50"}},
    {"--max-pids", {"50"}},
    {"--disk", {"100MB"}},
    {"--disk-reserve", {"0", "5GB"}},
    {"--timeout", {"1s"}},
    {"runtime", {"gvisor"}},
    {"--runtime", {"gvisor"}},
    {"containers", {"true"}},
    {"--containers", {""}},
    {"image", {"node:22"}},
    {"--image", {"node:22"}},
    {"sudo", {"true"}},
    {"--sudo", {""}},
    {"packages", {"{scripts: false}", "{min_age: 1d}", "{min_age: 2d}"}},
    {"audit", {"true"}},
    {"trace", {"true"}},
    {"dangerously_skip_permissions", {"true"}},
    {"agent_settings", {"~/settings.json"}},
    {"local_ports", {"[8000]", "[8001]"}},
    {"--local-port", {"8000"}},
    {"macos_services", {"[certificates]", "[file_watching]"}},
    {"--macos-service", {"certificates"}},
};

std::string enforced_part(const plan::Plan& plan) {
  std::string text =
      fmt::format("{} {} {} {} {}\n", plan.launch.locks.nested, plan.network.ask.value,
                  plan.network.rules.closed.has_value(), join(plan.launch.command.words, " "),
                  plan.launch.command.start_folder);
  text += fmt::format("scan {}\n", static_cast<int>(plan.workspace.scan.mode.value));
  text +=
      fmt::format("{} {} {} {} {}\n", plan.launch.sudo.has_value(), plan.launch.gvisor.has_value(),
                  plan.launch.trace, plan.run.records_output, plan.network.min_package_age.count());
  for (const std::string& service : plan.launch.seatbelt.services) text += service;
  for (const std::uint16_t port : plan.launch.seatbelt.listen_ports) text += std::to_string(port);
  for (const auto& [path, content] : plan.launch.home_files.carried)
    text += path + content.value_or("");
  for (const plan::StagedFolder& folder : plan.launch.staged) text += "staged " + folder.path;
  for (const plan::Mount& mount : plan.launch.mounts) {
    text += fmt::format("{} {} {}\n", static_cast<int>(mount.kind), mount.path, mount.writable);
  }
  for (const auto& [name, value] : plan.launch.command.environment)
    text += fmt::format("{}={}\n", name, value);
  for (const policy::NetworkRule& rule : plan.network.rules.allow)
    text += "allow " + plan::describe(rule);
  for (const policy::NetworkRule& rule : plan.network.rules.deny)
    text += "deny " + plan::describe(rule);
  for (const policy::Secret& secret : plan.network.secrets)
    text += secret.name + plan::describe(secret.hosts.at(0));
  for (const auto& port : plan.network.publish) text += port.value.text();
  if (const auto& grant = plan.network.repository) {
    text += join(grant->branches, " ");
    for (const auto& [name, level] : grant->permissions)
      text += policy::permission_name(level.value);
  }
  if (const auto& bridges = plan.bridges) {
    text += fmt::format("{} {} {}", bridges->sign.has_value(), bridges->git_ssh.has_value(),
                        bridges->copies);
    for (const auto& [name, server] : bridges->mcp) text += name + join(server.hosts, " ");
  }
  for (const plan::LimitRow& row : plan::describe(plan.launch.limits)) text += row.key + row.value;
  return text;
}

class PolicyEffect : public testing::Test {
 protected:
  void SetUp() override {
    const std::string& home = decoys_.scratch();
    const std::string project = decoys_.in_repository();
    locations_ = {project,
                  home,
                  home,
                  project,
                  home + "/config",
                  home + "/state",
                  home + "/state/projects/p",
                  home + "/bin/corral",
                  home + "/libexec/gateway"};
    make_folders(home + "/data");
    replace_file(make_folders(home).get(), "settings.json", R"({"model": "sample"})");
    server_.add_unix(home + "/socket", SOCK_STREAM);
    setenv("SAMPLE", "value", 1);
    setenv("SHELL", "/bin/sh", 1);
  }

  // A refusal is an effect too, but only a missing device or engine may be its reason.
  std::string effect_of(const std::string& yaml, std::vector<policy::Flag> flags) {
    flags.insert(flags.end(), beside_.begin(), beside_.end());
    replace_file(make_folders(locations_.project).get(), "sample.yaml", yaml);
    try {
      const std::vector<std::string> command(program_.empty() ? 0 : 1, program_);
      const policy::Policy policy =
          run::load_policy(locations_, locations_.project + "/sample.yaml", flags, command);
      return enforced_part(
          run::make_plan(policy, locations_, command, platform_, {.is_interactive = true}));
    } catch (const Error& error) {
      const std::string_view why = error.what();
      EXPECT_TRUE(why.find("/dev") != why.npos || why.find("containers need") != why.npos) << why;
      return error.what();
    }
  }

  void expect_effect(std::string_view name) {
    ASSERT_TRUE(kSamples.contains(name)) << name << " needs a sample in this test";
    beside_.clear();
    if (name == "github" || name == "--branch") beside_.push_back({"--repo", "acme/shop"});
    const bool needs_agent = name == "dangerously_skip_permissions" || name == "agent_settings";
    program_ = needs_agent || name.ends_with("mcp") ? "claude" : "";
    const bool is_for_macos = name.find("local") != std::string_view::npos ||
                              name.find("macos") != std::string_view::npos;
    platform_ = is_for_macos ? host::Platform::Macos : host::Platform::Linux;
    std::map<std::string, std::string> seen = {{effect_of("{}", {}), "leaving it out"}};
    for (const std::string& value : kSamples.at(name)) {
      const std::vector<policy::Flag> as_flag = {{std::string(name), value}};
      const std::string effect = name.starts_with("--")
                                     ? effect_of("{}", as_flag)
                                     : effect_of(fmt::format("{}: {}", name, value), {});
      const auto [same, is_new] = seen.emplace(effect, value);
      EXPECT_TRUE(is_new) << name << " " << value << " gives the same plan as " << same->second;
    }
  }

 private:
  Decoys decoys_;
  DecoyServer server_;
  host::Locations locations_;
  std::vector<policy::Flag> beside_;  // without which the sample means nothing
  std::string program_;
  host::Platform platform_ = host::Platform::Linux;
};

TEST_F(PolicyEffect, ASettingThatChangesNothingIsSeenAsSuch) {
  EXPECT_EQ(effect_of("runtime: native", {}), effect_of("{}", {}));
}

TEST_F(PolicyEffect, EachKeyChangesThePlan) {
  for (const std::string_view key : policy::policy_keys()) expect_effect(key);
}

TEST_F(PolicyEffect, EachFlagChangesThePlan) {
  for (const policy::FlagSpec& flag : policy::policy_flags()) expect_effect(flag.name);
}

}  // namespace
}  // namespace corral::verify
