#include <fmt/format.h>

#include <algorithm>
#include <boost/property_tree/ptree.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <sstream>

#include "agent/settings_formats.h"
#include "agent/setup/tool_formats.h"

namespace corral::agent {
namespace {

using XmlTree = boost::property_tree::ptree;

// The parser recurses, so this also bounds its depth.
constexpr std::ptrdiff_t kMostXmlTags = 10'000;
constexpr const char* kHostCacheId = "corral-host-cache";

XmlTree parse_xml(std::string_view text, const policy::Origin& file) {
  namespace xml = boost::property_tree::xml_parser;
  if (std::ranges::count(text, '<') > kMostXmlTags) {
    throw policy::error_at(file, fmt::format("it has more than {} tags", kMostXmlTags));
  }
  XmlTree root;
  std::istringstream stream{std::string(text)};
  try {
    xml::read_xml(stream, root, xml::no_comments | xml::trim_whitespace);
  } catch (const xml::xml_parser_error& error) {
    throw settings_fault(file, error.line(), "not valid XML");
  }
  return root;
}

std::string write_xml_tree(const XmlTree& root) {
  namespace xml = boost::property_tree::xml_parser;
  std::ostringstream written;
  xml::write_xml(written, root, xml::xml_writer_make_settings<std::string>(' ', 2));
  return written.str();
}

void list_xml_texts(const XmlTree& node, std::vector<std::string>& section,
                    std::vector<ToolSetting>& settings) {
  for (const auto& [name, child] : node) {
    settings.push_back({section, name, child.data()});
    section.push_back(name);
    section.push_back(fmt::format("#{}", settings.size()));
    list_xml_texts(child, section, settings);
    section.resize(section.size() - 2);
  }
}

// `next` walks the elements in the order in which they were listed.
void put_xml_texts(XmlTree& node, const ToolSetting*& next) {
  for (auto child = node.begin(); child != node.end();) {
    const ToolSetting& setting = *next++;
    child->second.data() = setting.value;
    put_xml_texts(child->second, next);
    child = setting.is_dropped ? node.erase(child) : std::next(child);
  }
}

XmlTree& xml_child(XmlTree& parent, const char* name) {
  const auto found = parent.find(name);
  return found == parent.not_found() ? parent.add_child(name, {}) : found->second;
}

}  // namespace

std::string edit_xml_settings(std::string_view text, const policy::Origin& file,
                              const SettingsEditor& edit) {
  XmlTree root = parse_xml(text, file);
  std::vector<std::string> section;
  std::vector<ToolSetting> settings;
  list_xml_texts(root, section, settings);
  edit(settings);
  const ToolSetting* next = settings.data();
  put_xml_texts(root, next);
  return write_xml_tree(root);
}

// Every Maven can use a folder as a remote repository. A local one has no metadata of a remote's,
// so snapshots and ranges of versions are still looked up in the others.
std::string with_maven_cache(std::string_view settings, const std::string& cache,
                             const std::string& own) {
  XmlTree root = parse_xml(settings, {});
  XmlTree& top = xml_child(root, "settings");
  top.put("localRepository", own);
  for (auto& [name, mirror] : xml_child(top, "mirrors")) {
    mirror.put("mirrorOf", fmt::format("!{},{}", kHostCacheId, mirror.get("mirrorOf", "")));
  }
  XmlTree repository;
  repository.put("id", kHostCacheId);
  repository.put("url", "file://" + cache);
  repository.put("releases.checksumPolicy", "ignore");
  repository.put("snapshots.enabled", "false");
  XmlTree profile;
  profile.put("id", kHostCacheId);
  profile.add_child("repositories.repository", repository);
  profile.add_child("pluginRepositories.pluginRepository", repository);
  xml_child(top, "profiles").add_child("profile", profile);
  xml_child(top, "activeProfiles").add("activeProfile", kHostCacheId);
  return write_xml_tree(root);
}

}  // namespace corral::agent
