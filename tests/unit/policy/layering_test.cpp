#include "policy/agents.h"
#include "policy/key_values.h"
#include "policy/widening.h"
#include "support.h"

namespace corral::policy {
namespace {

Texts hosts_of(const Inputs& inputs) {
  return texts_of(inputs.policy().network.allow);
}

Texts secret_names(const Policy& policy) {
  Texts names;
  for (const Secret& secret : policy.secrets) names.push_back(secret.name);
  return names;
}

TEST(Layering, ListsAddUpAndValuesAreReplaced) {
  const Policy policy = Inputs{.user = "{deny: a, cpus: 1, max_fds: 9}",
                               .project = "{base: ../b.yaml, deny: c, cpus: 3}",
                               .flags = {{"--deny", "/d"}},
                               .bases = {{"/home/u/b.yaml", "{deny: b, cpus: 2}"}}}
                            .policy();
  ASSERT_EQ(texts_of(policy.fs.rules),
            (Texts{"deny /home/u/p/a", "deny /home/u/p/b", "deny /home/u/p/c", "deny /d"}));
  for (std::size_t at = 1; at < policy.fs.rules.size(); ++at) {
    EXPECT_LT(policy.fs.rules[at - 1].origin.rank, policy.fs.rules[at].origin.rank);
  }
  EXPECT_EQ(policy.resources.cpus.value().value, 3U);
  EXPECT_EQ(policy.resources.max_fds.value().value, 9U);
}

TEST(Layering, EachSectionTakesOnlyItsPartOfItsBase) {
  const Policy policy =
      Inputs{.project = "base: {fs: one, network: two, env: none}",
             .bases = {{"/home/u/.config/corral/bases/one.yaml",
                        "{deny: /1, network: a.test, cpus: 1}"},
                       {"/home/u/.config/corral/bases/two.yaml", "{deny: /2, network: b.test}"}}}
          .policy();
  EXPECT_EQ(texts_of(policy.fs.rules), Texts{"deny /1"});
  EXPECT_EQ(texts_of(policy.network.allow), Texts{"b.test"});
  EXPECT_TRUE(policy.env.pass.empty());
  EXPECT_FALSE(policy.resources.cpus);
  EXPECT_FALSE(policy.fs.project_replaced);
}

TEST(Layering, BaseNoneDropsGrantsAndKeepsDenials) {
  const Policy policy = Inputs{.user = "{fs: [rw:/a, deny:/b], network: a.test, sockets: /s}",
                               .project = "{base: none, fs: ro:/c}"}
                            .policy();
  EXPECT_EQ(texts_of(policy.fs.rules), (Texts{"deny /b", "ro /c"}));
  EXPECT_TRUE(policy.fs.project_replaced);
  EXPECT_TRUE(policy.network.allow.empty() && policy.sockets.empty());
}

TEST(Layering, BasesAreAtMostTenDeepWithNoCycle) {
  Inputs inputs{.project = "base: ./1"};
  for (int level = 1; level <= 10; ++level) {
    inputs.bases["/home/u/p/" + std::to_string(level)] = "base: ./" + std::to_string(level + 1);
  }
  EXPECT_TRUE(says(inputs.refusal(), "10:1: bases are more than 10 deep"));
  inputs.bases["/home/u/p/10"] = "{}";
  EXPECT_EQ(inputs.refusal(), "");
  inputs.bases["/home/u/p/2"] = "base: egg.yaml";
  EXPECT_TRUE(says(inputs.refusal(), "2:1: egg.yaml extends itself"));
}

TEST(Layering, TheNetworkClosesAndReopensInOrder) {
  Inputs inputs{.user = "{isolation: network, network: a.test}"};
  EXPECT_EQ(hosts_of(inputs), (Texts{"a.test", "*"}));
  inputs.project = "network: none";
  EXPECT_EQ(hosts_of(inputs), Texts{});
  EXPECT_TRUE(inputs.policy().network.closed);
  inputs.flags = {{"--allow", "b.test"}};
  EXPECT_EQ(hosts_of(inputs), Texts{"b.test"});
  EXPECT_FALSE(inputs.policy().network.closed);
  inputs.flags = {{"--offline"}, {"--allow", "b.test"}, {"--ask"}, {"--secret", "A@c.test"}};
  EXPECT_EQ(hosts_of(inputs), Texts{});
  EXPECT_FALSE(inputs.policy().ask.value);
}

TEST(Layering, StrictDropsEarlierRulesAndRefusesLaterOnes) {
  Inputs inputs{.user = "{network: a.test, publish: 80}", .project = "isolation: strict"};
  EXPECT_EQ(hosts_of(inputs), Texts{});
  EXPECT_TRUE(inputs.policy().publish.empty());
  for (const Flag& flag : {Flag{"--allow", "b.test"}, Flag{"--publish", "80"}, Flag{"--ask"}}) {
    inputs.flags = {flag};
    EXPECT_TRUE(says(inputs.refusal(), flag.name + ": \"isolation: strict\" (egg.yaml:1)"));
  }
}

TEST(Layering, AWholeListReplacesEarlierVariablesAndFlagsAddToIt) {
  const Policy policy =
      Inputs{.user = "env: [A]", .project = "env: {allow: [B]}", .flags = {{"--env", "C"}}}
          .policy();
  EXPECT_EQ(texts_of(policy.env.pass), (Texts{"B", "C"}));
}

TEST(Secrets, BringTheirHostUnlessARuleOrALevelDecides) {
  const std::string secret = "secrets: {A: {hosts: a.test, env: B}}\nenv: [A, B]\n";
  EXPECT_EQ(hosts_of({.project = secret}), Texts{"a.test"});
  EXPECT_EQ(hosts_of({.project = secret + "network: [{host: \"*.test\", methods: GET}]"}),
            Texts{"*.test"});
  EXPECT_TRUE(
      says(Inputs{.project = secret + "isolation: standard"}.refusal(), "secret A needs a.test"));
  EXPECT_EQ(hosts_of({.user = secret, .project = "network: none"}), Texts{});
  EXPECT_EQ(texts_of(policy_of(secret).env.pass), texts_of(policy_of("{}").env.pass));
}

TEST(Agents, EachProfileGivesItsHostsAndKeepsItsKeysOut) {
  ASSERT_FALSE(agent_names().empty());
  for (const std::string_view name : agent_names()) {
    const Policy policy = Inputs{.program = "/opt/bin/" + std::string(name)}.policy();
    EXPECT_EQ(policy.agent.value().name, name);
    EXPECT_EQ(texts_of(policy.network.allow), texts_of(policy.agent.value().hosts));
    EXPECT_FALSE(policy.network.allow.empty());
    EXPECT_EQ(policy.secrets.size(), policy.agent.value().profile->keys.size());
  }
}

TEST(Agents, ArgumentsAreOnlyForTheAgentItself) {
  const Policy policy = Inputs{.project = "agent: Claude", .program = "bash"}.policy();
  EXPECT_EQ(policy.agent.value().arguments, Texts{});
  EXPECT_EQ((Inputs{.project = "agent: claude", .program = "codex"}.policy().agent.value().name),
            "codex");
}

TEST(Agents, NeverWidenARestrictedPolicy) {
  Inputs inputs{.project = "isolation: standard", .program = "claude"};
  EXPECT_EQ(
      inputs.refusal(),
      R"(corral: egg.yaml:1: "isolation: standard" allows no network, but claude needs api.anthropic.com
  allow it for this run:  corral --allow api.anthropic.com claude
  or in egg.yaml:         network: [api.anthropic.com]
)");
  inputs.flags = {{"--allow-private", "api.anthropic.com"}};
  EXPECT_EQ(hosts_of(inputs), Texts{"api.anthropic.com"});
  for (const char* text :
       {"isolation: strict", "network: none", "network_deny: \"*.anthropic.com\""}) {
    EXPECT_TRUE(says(Inputs{.project = text, .program = "claude"}.refusal(), "claude needs"))
        << text;
  }
  EXPECT_TRUE(
      says(Inputs{.flags = {{"--offline"}}, .program = "claude"}.refusal(), "claude needs"));
}

TEST(Agents, TheUsersRuleForAHostDecidesAlone) {
  const Policy policy =
      Inputs{.flags = {{"--allow-private", "api.anthropic.com"}}, .program = "claude"}.policy();
  EXPECT_EQ(texts_of(policy.network.allow), (Texts{"api.anthropic.com", "platform.claude.com"}));
  EXPECT_TRUE(policy.network.allow.at(0).allow_private);
}

TEST(Agents, AddOnlyTheirKeyToAWholeList) {
  const Policy policy =
      Inputs{.project = "env: {allow: [ANTHROPIC_API_KEY, PATH]}", .program = "claude"}.policy();
  EXPECT_EQ(texts_of(policy.env.pass), Texts{"PATH"});
  EXPECT_TRUE(policy.env.set.empty());
  EXPECT_EQ(secret_names(policy), Texts{"ANTHROPIC_API_KEY"});
}

bool needs_trust(const std::string& project, const std::string& user = "{}") {
  const std::vector<Layer> below = {layer_of(user, Origin::Layer::User)};
  return !find_widenings(layer_of(project), merge_layers(below), test_folders()).empty();
}

TEST(Widening, NarrowingIsFree) {
  for (const char* text :
       {"{}", "deny: a", "fs: [deny:a, deny-write:b]", "network: none", "network_deny: a.test",
        "isolation: standard", "isolation: strict", "workspace: readonly", "workspace: live",
        "timeout: 1h", "sudo: false"}) {
    EXPECT_FALSE(needs_trust(text)) << text;
  }
  EXPECT_FALSE(needs_trust("memory: 1GB", "memory: 1GB"));
}

TEST(Widening, ADescriptorThatSaysNothingOfTrustNeedsIt) {
  const auto keys =
      std::to_array<PolicyKey>({{.name = "sudo", .value = truth_value<&Layer::sudo>()}});
  const auto found = find_widenings(layer_of("sudo: false"), {}, test_folders(), keys);
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found.front().value, "sets sudo to false");
  EXPECT_TRUE(find_widenings(layer_of("{}"), {}, test_folders(), keys).empty());
}

TEST(Widening, AllElseNeedsTrust) {
  for (const char* text :
       {"fs: ro:a", "fs: rw:a", "mounts: []", "network: a.test", "isolation: network", "env: A",
        "env: {allow: []}", "env: {set: {A: b}}", "agent: claude", "shell: sh", "base: none",
        "sockets: a", "devices: a", "publish: 1", "secrets: {A: {hosts: a.test}}"}) {
    EXPECT_TRUE(needs_trust(text)) << text;
  }
  EXPECT_TRUE(needs_trust("isolation: standard", "isolation: strict"));
  EXPECT_TRUE(needs_trust("workspace: live", "workspace: readonly"));
  for (const auto& [high, low] :
       std::map<std::string, std::string>{{"cpu: 2s", "cpu: 1s"},
                                          {"cpus: 2", "cpus: 1"},
                                          {"memory: 2G", "memory: 1G"},
                                          {"max_fds: 2", "max_fds: 1"},
                                          {"max_pids: 2", "max_pids: 1"},
                                          {"disk: 2G", "disk: 1G"},
                                          {"timeout: 2s", "timeout: 1s"}}) {
    EXPECT_TRUE(needs_trust(high, low)) << high;
    EXPECT_FALSE(needs_trust(low, high)) << low;
  }
}

}  // namespace
}  // namespace corral::policy
