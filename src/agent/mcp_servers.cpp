#include "agent/mcp_servers.h"

#include <algorithm>
#include <array>

#include "agent/settings_tree.h"
#include "base/error.h"
#include "base/letters.h"

namespace corral::agent {
namespace {

using protocol::ValueTree;

constexpr auto kMcpTables = std::to_array<const char*>({"mcpServers", "mcp_servers", "mcp"});
constexpr auto kMcpStartMembers =
    std::to_array<std::string_view>({"command", "args", "env", "environment", "env_vars", "cwd"});

std::string value_of_reference(std::string_view reference, const host::Environment& host) {
  const std::size_t fallback = reference.find(":-");
  const std::string name(reference.substr(0, fallback));
  if (const auto found = host.find(name); found != host.end()) return found->second;
  if (fallback != std::string_view::npos) return std::string(reference.substr(fallback + 2));
  throw Error("the server's settings refer to " + name + ", which is not set",
              {{"before you start corral", "export " + name + "=..."}});
}

// ${NAME}, ${NAME:-DEFAULT}, opencode's {env:NAME}, and a whole value of $NAME.
std::string with_references_filled(std::string_view text, const host::Environment& host) {
  if (text.starts_with('$') && is_word_with(text.substr(1), "_") &&
      host.contains(std::string(text.substr(1)))) {
    return host.at(std::string(text.substr(1)));
  }
  std::string filled;
  while (!text.empty()) {
    const std::size_t mark = text.starts_with("${") ? 2 : text.starts_with("{env:") ? 5 : 0;
    const std::size_t end = mark == 0 ? std::string_view::npos : text.find('}');
    if (end == std::string_view::npos) {
      filled += text.front();
      text.remove_prefix(1);
    } else {
      filled += value_of_reference(text.substr(mark, end - mark), host);
      text.remove_prefix(end + 1);
    }
  }
  return filled;
}

}  // namespace

std::vector<FieldPath> find_mcp_server(const ValueTree& settings, const std::string& name,
                                       const std::vector<std::string>& projects) {
  std::vector<FieldPath> places;
  places.reserve(projects.size() + kMcpTables.size());
  for (const std::string& project : projects) {
    places.push_back({"projects", project, kMcpTables.front(), name});
  }
  for (const char* table : kMcpTables) places.push_back({table, name});
  std::erase_if(places, [&](const FieldPath& place) {
    return setting_at(settings, place)["command"].is_null();
  });
  return places;
}

void replace_mcp_command(ValueTree& settings, const FieldPath& place, const std::string& program) {
  ValueTree server = setting_at(settings, place);
  const bool is_one_list = server["command"].kind == ValueTree::Kind::List;
  std::erase_if(server.children, [](const ValueTree& member) {
    return std::ranges::count(kMcpStartMembers, member.key) > 0;
  });
  const ValueTree name{ValueTree::Kind::Text, place.back()};
  if (is_one_list) {
    server.children.push_back(
        {ValueTree::Kind::List, "", "command", {{ValueTree::Kind::Text, program}, name}});
  } else {
    server.children.push_back({ValueTree::Kind::Text, program, "command"});
    server.children.push_back({ValueTree::Kind::List, "", "args", {name}});
  }
  put_setting(settings, place, std::move(server));
}

McpCommand read_mcp_command(const ValueTree& server, const host::Environment& host) {
  McpCommand command{.folder = with_references_filled(server["cwd"].text, host)};
  const auto add_word = [&](const ValueTree& word) {
    command.words.push_back(with_references_filled(word.text, host));
  };
  if (server["command"].kind != ValueTree::Kind::List) add_word(server["command"]);
  std::ranges::for_each(server["command"].children, add_word);
  std::ranges::for_each(server["args"].children, add_word);
  if (command.words.empty() || command.words.front().empty())
    throw Error("the server has no command");
  for (const ValueTree& name : server["env_vars"].children) {
    if (host.contains(name.text)) command.environment[name.text] = host.at(name.text);
  }
  for (const char* member : {"env", "environment"}) {
    for (const ValueTree& variable : server[member].children) {
      command.environment[variable.key] = with_references_filled(variable.text, host);
    }
  }
  return command;
}

}  // namespace corral::agent
