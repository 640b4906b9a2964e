#include "policy/presets.h"

#include <algorithm>

#include "policy/keys.h"

namespace corral::policy {
namespace {

YamlNode parse_preset(const EmbeddedFile& file) {
  YamlNode preset = parse_document(file.text, {.source = std::string(file.name)});
  preset.check_keys({"markers", "network"});
  return preset;
}

}  // namespace

std::vector<NetworkRule> preset_rules(std::string_view name, const Origin& origin) {
  const std::span<const EmbeddedFile> files = preset_profiles();
  const auto file = std::ranges::find(files, name, &EmbeddedFile::name);
  if (file == files.end()) {
    Names known;
    for (const EmbeddedFile& other : files) known.push_back(other.name);
    throw error_at(origin, "unknown preset " + in_quotes(name), {suggest(name, known)});
  }
  const YamlNode preset = parse_preset(*file);
  std::vector<NetworkRule> rules;
  for (const YamlNode& item : preset.require("network").items()) {
    NetworkRule& rule = rules.emplace_back(read_network_item(item).front());
    rule.preset = name;
    rule.origin = origin;
  }
  return rules;
}

std::optional<std::string> preset_for_host(std::string_view host, const NetworkPolicy& rules) {
  // Parsed once, as a sandbox can ask for any number of hosts.
  static const std::vector<NetworkRule> all = [] {
    std::vector<NetworkRule> found;
    for (const EmbeddedFile& file : preset_profiles()) {
      std::ranges::move(preset_rules(file.name, {}), std::back_inserter(found));
    }
    return found;
  }();
  const auto rule = std::ranges::find_if(all, [&](const NetworkRule& each) {
    return each.paths.empty() && each.matches_host(host) &&
           std::ranges::count(rules.allow, each.preset, &NetworkRule::preset) == 0;
  });
  return rule == all.end() ? std::nullopt : std::optional(rule->preset);
}

std::vector<std::string> presets_for(const std::vector<std::string>& file_names) {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : preset_profiles()) {
    const std::vector<std::string> markers = parse_preset(file).require("markers").texts();
    if (std::ranges::find_first_of(file_names, markers) != file_names.end()) {
      names.emplace_back(file.name);
    }
  }
  return names;
}

}  // namespace corral::policy
