#include "policy/srt/settings.h"

#include <fmt/format.h>

#include <array>

#include "base/text.h"
#include "policy/srt/sections.h"

namespace corral::policy {
namespace {

enum class SrtFate { Honoured, Irrelevant, Refused };

struct SrtKeys {
  std::string_view section;  // empty for the top level
  std::string_view names;
  SrtFate fate = SrtFate::Honoured;
  std::string_view note;  // why they are irrelevant, or what to do instead
};

constexpr std::string_view kSrtMacOnly =
    "srt reads it only on macOS, and corral grants nothing for it";
constexpr std::string_view kSrtProxyFix =
    "corral filters by itself, and obeys HTTPS_PROXY and NO_PROXY";

constexpr auto kSrtKeys = std::to_array<SrtKeys>({
    {"", "$schema network filesystem credentials mandatoryDenySearchDepth git"},
    {"", "ripgrep seccomp bwrapPath socatPath javaAgentJarPath", SrtFate::Irrelevant,
     "corral runs no helper program"},
    {"", "enableWeakerNetworkIsolation allowAppleEvents", SrtFate::Irrelevant, kSrtMacOnly},
    {"", "enableWeakerNestedSandbox", SrtFate::Irrelevant,
     "corral always mounts its own /proc; in a container, see corral doctor"},
    {"", "allowPty", SrtFate::Irrelevant, "the sandbox always has terminals of its own"},
    {"", "ignoreViolations", SrtFate::Irrelevant,
     "every denial is logged; --quiet drops the summary"},
    {"", "windows", SrtFate::Irrelevant, "this is not Windows"},
    {"git", "safeDirectories"},
    {"filesystem", "denyRead allowRead allowWrite denyWrite allowGitConfig"},
    {"filesystem", "disabled", SrtFate::Refused, "list what must be writable in allowWrite"},
    {"network",
     "allowedDomains deniedDomains deniedResolvedAddresses strictAllowlist tlsTerminate"},
    {"network", "deniedDomainReasons", SrtFate::Irrelevant, "a denial names the rule and its line"},
    {"network", "allowMachLookup allowLocalBinding", SrtFate::Irrelevant, kSrtMacOnly},
    {"network", "allowUnixSockets", SrtFate::Irrelevant,
     "srt reads it only on macOS; --socket PATH grants a socket"},
    {"network", "allowAllUnixSockets", SrtFate::Refused,
     "sockets made inside work without it; grant each of the host's with --socket PATH"},
    {"network", "httpProxyPort socksProxyPort mitmProxy parentProxy", SrtFate::Refused,
     kSrtProxyFix},
    {"network", "filterRequest", SrtFate::Refused, "a corral policy has methods and paths"},
    {"network.tlsTerminate", "excludeDomains"},
    {"network.tlsTerminate", "caCertPath caKeyPath", SrtFate::Irrelevant,
     "each run has a CA of its own"},
    {"network.tlsTerminate", "extraCaCertPaths", SrtFate::Refused,
     "add the roots to the host's trust store"},
    {"credentials", "files envVars"},
    {"credentials", "allowPlaintextInject", SrtFate::Refused,
     "secrets travel only over TLS: use \"tlsTerminate\": {}"},
    {"credentials", "awsPairs", SrtFate::Refused,
     "corral does not sign AWS requests: give the sandbox a role of its own"},
    {"credentials", "sigv4", SrtFate::Irrelevant, "corral does not sign AWS requests"},
});

bool is_switched_off(const YamlNode& entry) {
  return entry.kind == YamlNode::Kind::Text ? entry.is("false") : entry.children.empty();
}

// srt drops an unknown key, but a misspelt denial would then protect nothing.
void judge_srt_keys(const YamlNode& map, const std::string& section, Layer& layer) {
  Names known;
  for (const SrtKeys& keys : kSrtKeys) {
    if (keys.section != section) continue;
    for (const std::string_view name : split(keys.names, ' ')) {
      known.push_back(name);
      const YamlNode* entry = map.find(name);
      if (entry == nullptr || is_switched_off(*entry)) continue;
      const std::string path = section + (section.empty() ? "" : ".") + entry->key;
      if (keys.fate == SrtFate::Refused) {
        throw error_at(entry->origin, fmt::format("corral cannot honour srt's {}", path),
                       {{"remove it", std::string(keys.note)}});
      }
      if (keys.fate == SrtFate::Irrelevant) {
        layer.remarks.push_back(
            {fmt::format("{}: {} has no effect: {}", entry->origin.text(), path, keys.note)});
      } else {
        judge_srt_keys(*entry, path, layer);
      }
    }
  }
  if (!known.empty()) map.check_keys(known);
}

}  // namespace

std::span<const YamlNode> srt_list(const YamlNode* map, std::string_view key) {
  const YamlNode* list = map == nullptr ? nullptr : map->find(key);
  return list == nullptr ? std::span<const YamlNode>() : list->items();
}

bool srt_switch(const YamlNode* map, std::string_view key) {
  const YamlNode* entry = map == nullptr ? nullptr : map->find(key);
  return entry != nullptr && entry->truth();
}

bool is_srt_settings(const YamlNode& document) {
  const YamlNode* network = document.find("network");
  return document.find("filesystem") != nullptr ||
         (network != nullptr && network->kind == YamlNode::Kind::Map &&
          network->find("allowedDomains") != nullptr);
}

Layer read_srt_settings(const YamlNode& document, const Folders& folders, const FindNamed& find) {
  for (const char* section : {"network", "filesystem"}) {
    if (document.find(section) != nullptr) continue;
    throw error_at(document.origin, "srt's settings need " + in_quotes(section),
                   {{"for example", R"({"network": {"allowedDomains": [], "deniedDomains": []}, )"
                                    R"("filesystem": {"denyRead": [], "allowWrite": ["."], )"
                                    R"("denyWrite": []}})"}});
  }
  Layer layer;
  layer.remarks.push_back(
      {fmt::format("{} has srt's meaning, which is wider than corral's default: the command reads "
                   "your home and gets every variable, unless denied, and allowed hosts are open "
                   "on any port and at private addresses",
                   document.origin.source),
       true});
  judge_srt_keys(document, "", layer);
  Folders from_here = folders;
  from_here.project = folders.current;
  read_srt_files(document, from_here, find, layer);
  read_srt_network(document.require("network"), layer);
  read_srt_variables(document, layer);
  return layer;
}

}  // namespace corral::policy
