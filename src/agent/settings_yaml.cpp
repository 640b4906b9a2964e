#include <yaml-cpp/yaml.h>

#include "agent/settings_formats.h"
#include "agent/settings_tree.h"

namespace corral::agent {
namespace {

// Aliases are written out, so the limits count what they repeat.
class YamlSettingsReader {
 public:
  explicit YamlSettingsReader(const policy::Origin& file) : file_(file) {}

  protocol::ValueTree read(const YAML::Node& node, std::size_t depth) {
    constexpr std::size_t kMostTextBytes = 64 << 20;
    bytes_ += node.Scalar().size();
    if (depth > protocol::kMaxTreeDepth || ++values_ > kMaxSettingsValues ||
        bytes_ > kMostTextBytes) {
      throw settings_too_large(file_, node.Mark().line + 1);
    }
    if (node.IsNull()) return {};
    if (node.IsScalar()) {
      return {node.Tag() == "?" ? protocol::ValueTree::Kind::Word : protocol::ValueTree::Kind::Text,
              node.Scalar()};
    }
    protocol::ValueTree value{node.IsMap() ? protocol::ValueTree::Kind::Object
                                           : protocol::ValueTree::Kind::List};
    for (const auto& entry : node) {
      value.children.push_back(read(node.IsMap() ? entry.second : YAML::Node(entry), depth + 1));
      if (node.IsMap()) value.children.back().key = read(entry.first, depth + 1).text;
    }
    return value;
  }

 private:
  const policy::Origin& file_;
  std::size_t values_ = 0;
  std::size_t bytes_ = 0;
};

void emit_yaml(const protocol::ValueTree& value, YAML::Emitter& out) {
  if (value.kind == protocol::ValueTree::Kind::Object) {
    out << YAML::BeginMap;
    for (const protocol::ValueTree& member : value.children) emit_yaml(member, out << member.key);
    out << YAML::EndMap;
  } else if (value.kind == protocol::ValueTree::Kind::List) {
    out << YAML::BeginSeq;
    for (const protocol::ValueTree& item : value.children) emit_yaml(item, out);
    out << YAML::EndSeq;
  } else if (value.is_null()) {
    out << YAML::Null;
  } else {
    out << (value.kind == protocol::ValueTree::Kind::Text ? YAML::DoubleQuoted : YAML::Auto)
        << value.text;
  }
}

}  // namespace

protocol::ValueTree parse_yaml_settings(std::string_view text, const policy::Origin& file) {
  try {
    // yaml-cpp misses an unclosed quote if a line break ends the file.
    YAML::Load(std::string(text.substr(0, text.find_last_not_of(" \t\n") + 1)));
    const protocol::ValueTree settings =
        YamlSettingsReader(file).read(YAML::Load(std::string(text)), 0);
    return settings.is_null() ? protocol::ValueTree{protocol::ValueTree::Kind::Object} : settings;
  } catch (const YAML::Exception& fault) {
    throw settings_fault(file, fault.mark.line + 1, "not valid YAML");
  }
}

std::string write_yaml_settings(const protocol::ValueTree& settings) {
  YAML::Emitter out;
  emit_yaml(settings, out);
  return std::string(out.c_str()) + "\n";
}

}  // namespace corral::agent
