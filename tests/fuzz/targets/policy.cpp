// What the user writes: policies, flags, srt's settings, and the agents' profiles and settings.

#include <algorithm>

#include "agent/masking.h"
#include "agent/references.h"
#include "agent/settings_tree.h"
#include "agent/transcripts.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "network/secrets/secret_source.h"
#include "policy/compose.h"
#include "policy/flags.h"
#include "policy/srt/settings.h"
#include "policy/units.h"
#include "policy/widening.h"
#include "target.h"

namespace corral::fuzz {
namespace {

const policy::Folders kFolders{"/home/u", "/home/u/p", "/home/u/p/sub", "/home/u/.config/corral"};
const std::string kPolicyPath = "/home/u/p/corral.yaml";

policy::Origin policy_origin() {
  return policy::file_origin(policy::Origin::Layer::Project, kPolicyPath, kFolders);
}

// Nothing if it is refused.
std::optional<policy::Layer> layer_in(std::string_view text,
                                      policy::Layer (*read)(std::string_view)) {
  try {
    return read(text);
  } catch (const Error& error) {
    expect(std::string_view(error.what()).starts_with("corral.yaml:"), "a refusal names the file");
    return std::nullopt;
  }
}

std::string rules_of(const policy::Layer& layer) {
  std::string text;
  for (const policy::FileRule& rule : layer.fs.rules) {
    expect(normalise(rule.path) == rule.path && !contains(rule.path, "\0"s), "a path is plain");
    text += rule.origin.text() + " " + join_path(rule.path, rule.glob) + "\n";
  }
  for (const policy::NetworkRule& rule : layer.network.allow) text += rule.text() + "\n";
  for (const auto& [name, setting] : layer.env.set) {
    expect(!name.empty() && !contains(name, "="), "a variable has a name");
    text += name + "=" + setting.value + "\n";
  }
  return text;
}

bool check_layers(const std::vector<policy::Layer>& layers) {
  rules_of(layers.back());
  policy::find_widenings(layers.back(), policy::merge_layers({}), kFolders);
  return accepts([&] {
    const policy::Policy policy = policy::compose_policy(layers, "sh");
    for (const policy::NetworkRule& denied : layers.back().network.deny) {
      const auto is_same = [&](const policy::NetworkRule& rule) {
        return rule.text() == denied.text();
      };
      expect(std::ranges::any_of(policy.network.deny, is_same), "no denial is lost");
    }
  });
}

policy::Layer read_yaml(std::string_view text) {
  return policy::read_layer(text, policy_origin(), kFolders);
}

std::string as_windows_saves_it(std::string_view text) {
  std::string saved = "\xef\xbb\xbf";
  for (const char letter : text) saved += letter == '\n' ? "\r\n" : std::string(1, letter);
  return saved;
}

bool check_yaml(std::string_view text) {
  const std::optional<policy::Layer> layer = layer_in(text, read_yaml);
  if (!layer) return false;
  if (is_only_text(text)) {
    const std::optional<policy::Layer> saved = layer_in(as_windows_saves_it(text), read_yaml);
    expect(saved && rules_of(*saved) == rules_of(*layer), "a mark and CRLF change nothing");
  }
  const auto read_base = [](const std::string& /*path*/, const policy::Origin& /*asked_at*/) {
    return "fs: [ro:/opt]"s;
  };
  std::vector<policy::Layer> layers;
  return accepts([&] { layers = policy::with_bases(*layer, kPolicyPath, kFolders, read_base); }) &&
         check_layers(layers);
}

// Some keys are only for the user's own file.
bool check_user_config(std::string_view text) {
  const policy::Origin file =
      policy::file_origin(policy::Origin::Layer::User, kFolders.config + "/config.yaml", kFolders);
  policy::Layer layer;
  return accepts([&] { layer = policy::read_layer(text, file, kFolders); }) &&
         check_layers({layer});
}

policy::Layer read_srt(std::string_view text) {
  const auto find = [](const policy::Names& /*names*/, std::size_t /*depth*/) {
    return std::vector<std::string>{"/home/u/p/sub/.bashrc"};
  };
  return policy::read_srt_settings(policy::parse_document(text, policy_origin()), kFolders, find);
}

bool check_srt(std::string_view text) {
  const std::optional<policy::Layer> layer = layer_in(text, read_srt);
  return layer && check_layers({*layer});
}

// Each flag is on a line, with its value on the next.
bool check_flags(std::string_view text) {
  if (contains(text, "\0"s)) return false;
  std::vector<policy::Flag> flags;
  while (!text.empty())
    flags.push_back({std::string(take_line(text)), std::string(take_line(text))});
  policy::Layer layer;
  return accepts([&] { layer = policy::read_flags(flags, kFolders); }) && check_layers({layer});
}

bool check_units(std::string_view text) {
  const bool is_size =
      accepts([&] { expect(policy::parse_size(text, {}) > 0, "a size is not zero"); });
  const bool is_count =
      accepts([&] { expect(policy::parse_count(text, {}) > 0, "a count is not zero"); });
  const bool is_time =
      accepts([&] { expect(policy::parse_duration(text, {}).count() > 0, "a time is not zero"); });
  return is_size || is_count || is_time;
}

bool check_agent_profile(std::string_view text) {
  policy::AgentProfile profile;
  if (!accepts([&] { policy::extend_profile(profile, policy::parse_document(text, {})); }))
    return false;
  for (const std::string& path : profile.settings) {
    expect(is_within(normalise(join_path("/home/u", path)), "/home/u"), "settings are in the home");
  }
  return true;
}

bool check_agent_settings(std::string_view text) {
  const agent::MaskedText masked = agent::mask_credentials(text);
  expect(masked.count > 0 || masked.text == text, "only masking changes the text");
  agent::imports_in(text);
  agent::neighbours_in(text);
  agent::home_paths_in(text, "/home/ada");
  agent::words_of_command({protocol::ValueTree::Kind::Text, std::string(text)});
  for (const auto format : {agent::TranscriptFormat::Claude, agent::TranscriptFormat::Codex}) {
    const std::string entries = agent::entries_for_host(format, {.source = text});
    for (const std::string_view line : split(entries, '\n')) {
      expect(Json::parse(line).has_value(), "the host gets a JSON value on each line");
    }
  }
  bool is_settings = false;
  for (const auto format : {agent::SettingsFormat::Json, agent::SettingsFormat::Toml,
                            agent::SettingsFormat::Yaml, agent::SettingsFormat::Lines}) {
    protocol::ValueTree settings;
    if (!accepts([&] { settings = agent::parse_settings(format, text, {}); })) continue;
    agent::mask_settings(settings, {});
    const std::string written = agent::write_settings(format, settings);
    is_settings = true;
    if (format != agent::SettingsFormat::Json) continue;
    expect(accepts([&] { agent::parse_settings(format, written, {}); }),
           "masked JSON is still JSON");
  }
  return is_settings;
}

bool check_token(std::string_view text) {
  return accepts([&] {
    const std::string value = network::parse_token(text, {}).value;
    expect(!value.empty() && value.find_first_of("\r\n\0"s) == std::string::npos,
           "a header can carry the token");
  });
}

std::vector<std::string> policy_words() {
  std::vector<std::string> words = {
      "&a ",    "*a",   "---\n",   "\n  - ",      "|\n",         "!!str ",   "\\x00",
      "none",   "true", "preset:", "deny-write:", "**/",         "\xff\xfe", "Bearer ",
      "_token", "//",   "/*",      "allowRead",   "tlsTerminate"};
  for (const std::string_view key : policy::policy_keys())
    words.push_back("\n" + std::string(key) + ": ");
  for (const policy::FlagSpec& flag : policy::policy_flags())
    words.push_back(std::string(flag.name) + "\n");
  return words;
}

Target policy_target() {
  std::vector<std::string> profiles;
  for (const EmbeddedFile& file : policy::agent_profiles()) profiles.emplace_back(file.text);
  return {
      {{'y',
        check_yaml,
        {"fs: [\"ro:~/notes\", \"deny:**/.env*\"]\nenv: [EDITOR, CI=1]\nbase: team\n",
         "network:\n  - preset:npm\n  - {host: a.test, methods: [GET], paths: [/a/**]}\n"
         "network_deny: &a [10.0.0.0/8]\npackages: {min_age: 3d, scripts: false}\n",
         "resources: {memory: 4GB, timeout: 2h}\nenv: {allow: [PATH], set: {A: b}}\nmounts: "
         "[.:rw]\n",
         "secrets:\n  A: {hosts: [a.test], command: [pass, a]}\nworkspace: review\npublish: 80\n"}},
       {'c',
        check_user_config,
        {"github:\n  permissions: {issues: write}\n  tokens:\n    \"acme/*\": {env: A}\n"}},
       {'s',
        check_srt,
        {R"({"network":{"allowedDomains":["*.a.test"],"deniedDomains":["b.a.test:22"]},)"
         R"("filesystem":{"denyRead":["~/.ssh"],"allowWrite":["."],"denyWrite":["*.env"]},)"
         R"("credentials":{"envVars":[{"name":"A","mode":"deny"}]}})"}},
       {'f', check_flags, {"--allow\na.test:22\n--secret\nA@a.test\n--ro\n../x\n--repo\na/b\n"}},
       {'u', check_units, {"1.5 GiB", "2m30s", "1024"}},
       {'a', check_agent_profile, profiles},
       {'g',
        check_agent_settings,
        {R"({"hooks":{},"env":{"A_KEY":"b"},"args":["--token","c","http://d:e@f"]})",
         "// a\n{\"token\": \"b\",}", "[projects.\"/p\"]\nexport api_key='b'\n"}},
       {'t', check_token, {R"({"token":"a","expires_in":60})", "a.eyJleHAiOjF9.c\n"}}},
      policy_words()};
}

const bool kHasPolicy = add_target("policy", policy_target);

}  // namespace
}  // namespace corral::fuzz
