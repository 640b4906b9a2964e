#include <algorithm>

#include "policy/preset_hosts.h"
#include "policy/presets.h"
#include "policy/units.h"
#include "support.h"

namespace corral::policy {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

TEST(Reading, OlderDialect) {
  const Policy policy = policy_of(R"(isolation: Standard
mounts: ["~/work/a:b c:rw", "/srv:RO"]
deny: [~/.ssh]
env:
  allow: [PATH, TERM]
cpu: 2m30s
memory: 1 gb
max_fds: 64
)");
  EXPECT_EQ(policy.isolation.value, Isolation::Standard);
  EXPECT_EQ(texts_of(policy.fs.rules),
            (Texts{"rw /home/u/work/a:b c", "ro /srv", "deny /home/u/.ssh"}));
  EXPECT_EQ(policy.fs.project_replaced.value().text(), "egg.yaml:2");
  EXPECT_EQ(policy.fs.start_folder.value().value, "/home/u/work/a:b c");
  EXPECT_EQ(texts_of(policy.env.pass), (Texts{"PATH", "TERM"}));
  EXPECT_EQ(policy.resources.cpu.value().value, 150s);
  EXPECT_EQ(policy.resources.memory.value().value, 1U << 30);
  EXPECT_EQ(policy.resources.max_fds.value().origin.line, 8);
}

TEST(Reading, EveryOtherKey) {
  const Policy policy = policy_of(R"(workspace: ReadOnly
fs:
  - RW:../lib/
  - deny-write: Makefile
  - "deny:**/.env*"
network:
  - {host: wiki.test, private: yes, ports: [22, 8443]}
  - {host: API.test., methods: [get], paths: ["/v2/**"]}
network_deny: bad.test
publish: [3000, 3000]
sockets: [run/db.sock]
devices: [/dev/kvm]
shell: ~/bin/zsh
env: {set: {CI: 1, EMPTY: ""}}
secrets:
  A: {hosts: api.test, command: [pass, show, a b]}
  B: {hosts: [api.test], file: ~/b}
  C: {hosts: [api.test], env: OTHER}
resources: {cpus: 2, max_pids: 9, disk: 1.5GiB, timeout: 2h}
runtime: native
sudo: false
)");
  EXPECT_EQ(policy.workspace.value, Workspace::ReadOnly);
  EXPECT_EQ(texts_of(policy.fs.rules),
            (Texts{"rw /home/u/lib", "deny-write /home/u/p/Makefile", "deny /home/u/p **/.env*"}));
  ASSERT_EQ(texts_of(policy.network.allow), (Texts{"wiki.test:22,8443", "api.test"}));
  EXPECT_TRUE(policy.network.allow[0].allow_private);
  EXPECT_EQ(policy.network.allow[1].methods, Texts{"GET"});
  EXPECT_EQ(policy.network.allow[1].paths, Texts{"/v2/**"});
  EXPECT_EQ(texts_of(policy.network.deny), Texts{"bad.test:*"});
  EXPECT_EQ(policy.publish.size(), 1U);
  EXPECT_EQ(texts_of(policy.sockets), Texts{"/home/u/p/run/db.sock"});
  EXPECT_EQ(texts_of(policy.devices), Texts{"/dev/kvm"});
  EXPECT_EQ(policy.shell.value().value, "/home/u/bin/zsh");
  EXPECT_EQ(policy.env.set.at("CI").value, "1");
  EXPECT_EQ(policy.env.set.at("EMPTY").value, "");
  EXPECT_EQ(policy.secrets.at(0).words, (Texts{"pass", "show", "a b"}));
  EXPECT_EQ(policy.secrets.at(1).words, Texts{"/home/u/b"});
  EXPECT_EQ(policy.secrets.at(2).words, Texts{"OTHER"});
  EXPECT_EQ(policy.resources.disk.value().value, 3U << 29);
  EXPECT_EQ(policy.resources.timeout.value().value, 2h);
}

TEST(Reading, Flags) {
  const Policy policy = Inputs{
      .flags = {{"--ro", " a:b "},
                {"--deny", "*.pem"},
                {"--env", "A=b=c"},
                {"--memory", "1G"},
                {"--memory", "2G"},
                {"--secret", "T@a.test"},
                {"--secret", "T@b.test"},
                {"--gpu"},
                {"--nested"},
                {"--ask"}}}.policy();
  EXPECT_EQ(texts_of(policy.fs.rules),
            (Texts{"ro /home/u/p/sub/ a:b ", "deny /home/u/p/sub *.pem"}));
  EXPECT_EQ(policy.env.set.at("A").value, "b=c");
  EXPECT_EQ(policy.resources.memory.value().value, 2U << 30);
  EXPECT_EQ(policy.resources.memory.value().origin.text(), "--memory");
  EXPECT_EQ(texts_of(policy.secrets.at(0).hosts), (Texts{"a.test", "b.test"}));
  EXPECT_TRUE(policy.gpu.value && policy.nested.value && policy.ask.value);
}

TEST(Reading, ASecretTypedInPlaceOfItsNameIsNotRepeated) {
  const std::string refusal = Inputs{.flags = {{"--secret", "T=hunter2@a.test"}}}.refusal();
  EXPECT_TRUE(says(refusal, "--secret"));
  EXPECT_FALSE(says(refusal, "hunter2"));
}

std::string as_utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST(Reading, EncodingsAndLineEnds) {
  for (const std::string& text : {
           "\ufeffcpus: 1 # x\r\ndeny: [café]\r\n"s,
           "cpus: 1 # x\rdeny: [café]\r"s,
           "{\"cpus\":1,\n\t\"deny\": [\"caf\\u00e9\"]}"s,
           "cpus: &n 1\ndeny: café\nmax_pids: *n\n---\n"s,
           as_utf16(u"\ufeffcpus: 1\r\ndeny: [café]\r\n", false),
           as_utf16(u"\ufeffcpus: 1\ndeny: [café]\n", true),
           as_utf16(u"cpus: 1\ndeny: [café]\n", false),
       }) {
    const Policy policy = policy_of(text);
    ASSERT_EQ(texts_of(policy.fs.rules), Texts{"deny /home/u/p/café"}) << text;
    EXPECT_EQ(policy.fs.rules[0].origin.line, 2) << text;
  }
}

struct BadPolicy {
  std::string text;
  int line;
  std::string words;
};

std::string repeated(const std::string& text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

std::string alias_bomb() {
  std::string text = "deny: [&a0 [x, x]";
  for (int level = 1; level < 10; ++level) {
    const std::string earlier = "*a" + std::to_string(level - 1) + " ,";
    text += ", &a" + std::to_string(level) + " [" + repeated(earlier, 9) + "]";
  }
  return text + "]";
}

TEST(Reading, EachMistakeNamesItsLineAndAFix) {
  const std::vector<BadPolicy> cases = {
      {"", 1, "empty"},
      {"# nothing\n", 1, "empty"},
      {"- a\n", 1, "map of keys"},
      {"cpus: 1\nnetwrok: none", 2, "did you mean:  network"},
      {"Memory: 1GB", 1, "did you mean:  memory"},
      {"resources:\n  max-pids: 1", 2, "did you mean:  max_pids"},
      {"isolation: strcit", 1, "did you mean:  strict"},
      {"isolation: privileged", 1, "never runs unconfined"},
      {"deny: [a]\ncpus: 1\ndeny: [b]", 3, "line 1"},
      {"cpus: 1\nresources: {cpus: 2}", 2, "repeated"},
      {"network: *", 1, "in quotes"},
      {"network:\n  - a.test\n  - *.b.test", 3, "in quotes"},
      {"deny: \"a\nnetwork: none\n", 2, "quote"},
      {"deny:\n  - a\n    b", 2, "more than one line"},
      {"deny: [a\n  b]", 1, "more than one line"},
      {"```yaml\ncpus: 1\n```", 1, "Markdown"},
      {"cpus: 1\ndeny:\u00a0[a]", 2, "no-break space"},
      {R"({"deny": ["a", /* keys */ "b"]})", 1, "comments"},
      {"{\n  // keys\n  \"deny\": [\"b\"]\n}", 2, "comments"},
      {"deny: [~]", 1, "\"~\""},
      {"deny:\ncpus: 1", 1, "empty value"},
      {"deny: [!a b]", 1, "tag"},
      {"cpus: 1\ndeny: a\0b"s, 2, "control character"},
      {"deny: [\"a\\0\"]", 1, "NUL"},
      {"deny: [caf\xe9]", 1, "not UTF-8"},
      {"deny: [\u201ca\u201d]", 1, "curly"},
      {"deny: ~/.ssh, ~/.aws", 1, "more than one path"},
      {"deny: [$HOME/.ssh]", 1, "not expanded"},
      {"deny: [\"*.{pem,key}\"]", 1, "{a,b}"},
      {"deny: [\"*/../a\"]", 1, "after a wildcard"},
      {"deny: [\"deny:a\"]", 1, "plain paths"},
      {"cpus: 1\n---\ndeny: a", 3, "second YAML document"},
      {"fs: [~/a]", 1, "ro:, rw:"},
      {"fs: [\"dney:a\"]", 1, "did you mean:  deny"},
      {"fs: [\"ro:\"]", 1, "empty"},
      {"mounts: [/a]", 1, ":rw or :ro"},
      {"network: [\"api-*.a.test\"]", 1, "\"*.a.test\""},
      {"network: [https://a.test/b]", 1, "write:  a.test"},
      {"network: [localhost]", 1, "needs a port"},
      {"network: [10.0.0.0/8]", 1, "needs a port"},
      {"network: [a.test:65536]", 1, "not a port"},
      {"network: [\"0x7f000001\"]", 1, "not a host name"},
      {"network: [none, a.test]", 1, "network: none"},
      {"network: noen", 1, "network: none"},
      {"network: [preset:nmp]", 1, "did you mean:  npm"},
      {"network: [{host: \"*\", private: true}]", 1, "never reaches"},
      {"network: [{host: a.test, methods: []}]", 1, "empty list"},
      {"network: [{host: a.test, paths: [v2]}]", 1, "must start with /"},
      {"network: [{host: a.test:1, ports: 2}]", 1, "both"},
      {"env: {alow: [A]}", 1, "did you mean:  allow"},
      {"env: [A B]", 1, "not the name"},
      {"secrets: {A: {hosts: [\"*\"]}}", 1, "must name the hosts"},
      {"secrets: {A: {hosts: a.test, env: B, file: c}}", 1, "more than one source"},
      {"secrets: {A: {hosts: a.test, command: pass show}}", 1, "list of words"},
      {"secrets: {A: {hosts: a.test}}\nenv: [A=1]", 2, "is a secret"},
      {"cpu: 2", 1, "cpus: 2"},
      {"agent_settings: {cluade: a.json}", 1, "did you mean:  claude"},
      {"agent: cluade", 1, "did you mean:  claude"},
      {"audit: maybe", 1, "true"},
      {"local_ports: [http]", 1, "is not a port"},
      {"deny: " + repeated("[", 5000), 1, "deep"},
      {"deny: &a [*a ]", 1, "inside the value"},
      {alias_bomb(), 1, "aliases"},
      {"deny: [" + repeated("a,", 50'000) + "]", 1, "50000 values"},
  };
  for (const BadPolicy& bad : cases) {
    SCOPED_TRACE(bad.text.substr(0, 60));
    const std::string refusal = Inputs{.project = bad.text}.refusal();
    EXPECT_TRUE(says(refusal, "corral: egg.yaml:" + std::to_string(bad.line) + ": "));
    EXPECT_TRUE(says(refusal, bad.words));
    EXPECT_TRUE(says(refusal, "\n  "));
  }
}

TEST(Reading, ThousandsOfRules) {
  const Policy policy = policy_of("fs:\n" + repeated("  - deny:some/file\n", 20'000));
  ASSERT_EQ(policy.fs.rules.size(), 20'000U);
  EXPECT_EQ(policy.fs.rules.back().origin.line, 20'001);
}

TEST(Paths, TheProjectsOwnNameIsNeverAPattern) {
  const Folders folders{"/home/u", "/srv/[a]*{b,c}", "/srv/[a]*{b,c}", "/c"};
  for (const char* text : {"x/*.pem", "/srv/[a]*{b,c}/x/*.pem"}) {
    EXPECT_EQ(texts_of(parse_file_rules(Access::Deny, text, {}, folders)),
              Texts{"deny /srv/[a]*{b,c}/x *.pem"});
  }
}

TEST(Paths, BracketsAreDeniedBothAsASetAndAsAName) {
  EXPECT_EQ(
      texts_of(policy_of(R"(fs: ['deny:app/[id]/x', 'ro:app/\[id]'])").fs.rules),
      (Texts{"deny /home/u/p/app [id]/x", "deny /home/u/p/app/[id]/x", "ro /home/u/p/app/[id]"}));
}

TEST(Units, RefuseWhatIsAmbiguousOrOutOfRange) {
  for (const char* text : {"512", "1,5GB", "-1GB", "0GB", "1GBs", "GB", "1.2.3M", "9999999TB"}) {
    EXPECT_THROW(parse_size(text, {}), Error) << text;
  }
  for (const char* text : {"0", "2m30", "1:30", "s", "1y", "99999d", "1e3s"}) {
    EXPECT_THROW(parse_duration(text, {}), Error) << text;
  }
  for (const char* text : {"0", "1.5", "1.000", "1,024", "-1", "4294967297", "1k"}) {
    EXPECT_THROW(parse_count(text, {}), Error) << text;
  }
}

TEST(Presets, OnlyDownload) {
  ASSERT_FALSE(preset_profiles().empty());
  for (const EmbeddedFile& file : preset_profiles()) {
    for (const NetworkRule& rule : preset_rules(file.name, {})) {
      const auto only_asks = [](const std::string& path) {
        return path == "/*/*/git-upload-pack" || path.starts_with("/-/npm/v1/security/") ||
               path.ends_with("/paths-info/*");
      };
      const bool is_query = !rule.paths.empty() && std::ranges::all_of(rule.paths, only_asks);
      EXPECT_EQ(rule.methods, is_query ? Texts{"POST"} : (Texts{"GET", "HEAD"})) << rule.text();
      EXPECT_FALSE(rule.allow_private);
    }
  }
}

TEST(Presets, HostsFoundInTheTextAreThoseOfTheRules) {
  Texts hosts;
  for (const EmbeddedFile& file : preset_profiles()) {
    for (const NetworkRule& rule : preset_rules(file.name, {})) {
      hosts.push_back((rule.kind == NetworkRule::Kind::Subdomains ? "*." : "") + rule.name);
    }
  }
  EXPECT_EQ(preset_hosts(), hosts);
}

TEST(Presets, AreCalledForByMarkerFiles) {
  EXPECT_EQ(presets_for({"README", "package.json", "Cargo.toml"}), (Texts{"crates", "npm"}));
  EXPECT_EQ(presets_for({"README"}), Texts{});
}

}  // namespace
}  // namespace corral::policy
