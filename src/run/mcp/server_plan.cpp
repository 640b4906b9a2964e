#include "run/mcp/server_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/agent_home.h"
#include "agent/mcp_servers.h"
#include "agent/settings_tree.h"
#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "git/worktrees.h"
#include "host/find_locations.h"
#include "network/secrets/writable_paths.h"
#include "run/prepare/make_plan.h"
#include "run/prepare/policy_files.h"

namespace corral::run {
namespace {

agent::McpCommand read_server_command(const McpRequest& request) {
  const std::optional<std::string> text = read_file(request.file, agent::kMaxSettingsBytes);
  if (!text) throw_errno("read", request.file);
  const protocol::ValueTree settings = agent::parse_settings(
      agent::settings_format(request.file, *text), *text, {.source = request.file, .line = 1});
  const std::vector<agent::FieldPath> places = agent::find_mcp_server(
      settings, request.name, {request.project, git::main_work_tree(request.project)});
  if (places.empty()) throw Error(request.file + " no longer has the MCP server " + request.name);
  return agent::read_mcp_command(agent::setting_at(settings, places.front()),
                                 host::host_environment());
}

// A script needs the package around it.
std::string package_around(const std::string& file, const std::string& home) {
  for (std::string_view folder = parent_of(file); !is_within(home, folder) && folder != "/";
       folder = parent_of(folder)) {
    for (const char* manifest : {"package.json", "pyproject.toml", "pyvenv.cfg"}) {
      if (has_entry(join_path(folder, manifest))) return std::string(folder);
    }
  }
  return file;
}

std::vector<policy::Flag> server_flags(const McpRequest& request, const agent::McpCommand& command,
                                       const std::string& home) {
  std::vector<policy::Flag> flags;
  flags.reserve(request.hosts.size());
  for (const std::string& host : request.hosts) flags.push_back({"--allow", host});
  const std::string_view program = name_of(command.words.front());
  if (program == "npx" || program == "bunx") flags.push_back({"--allow", "preset:npm"});
  if (program == "uvx" || program == "pipx") flags.push_back({"--allow", "preset:pypi"});
  std::vector<std::string> paths = command.words;
  paths.push_back(command.folder);
  for (const auto& [name, value] : command.environment) paths.push_back(value);
  for (const std::string& path : paths) {
    if (!path.starts_with('/') || is_within(path, "/usr") || is_within(path, "/bin")) continue;
    const ResolvedPath where = resolve(path);
    if (where.kind == FileKind::File) flags.push_back({"--ro", package_around(path, home)});
    if (where.kind == FileKind::Folder && !is_within(home, where.path))
      flags.push_back({"--ro", path});
  }
  return flags;
}

// The server would run the agent's code with its token, or the agent would read what it stores.
void refuse_shared_paths(const McpRequest& request, const agent::McpCommand& command,
                         const host::Locations& agents) {
  std::string named =
      fmt::format("{}\n{}\n{}", request.file, command.folder, join(command.words, "\n"));
  for (const auto& [name, value] : command.environment) named += "\n" + value;
  std::string path =
      network::WritablePaths({.writable = request.writable}, agents).mentioned_in(named);
  for (const std::string& word : command.words) {
    const bool is_relative_path = !word.starts_with('/') && word.find_first_of("/.") != word.npos;
    if (command.folder.empty() && is_relative_path && has_entry(join_path(request.project, word))) {
      path = join_path(request.project, word);
    }
  }
  if (!command.folder.empty() && !command.folder.starts_with('/')) path = request.project;
  if (path.empty()) return;
  throw Error(fmt::format("the MCP server {} uses {}, where the agent could take its token",
                          request.name, path),
              {{"fix", "install the server outside the writable folders"},
               {"or run it beside the agent", "leave it out of --mcp"}});
}

}  // namespace

plan::Plan plan_mcp_server(const McpRequest& request) {
  const host::Locations agents = host::with_project(host::find_locations(), request.project);
  const agent::McpCommand command = read_server_command(request);
  refuse_shared_paths(request, command, agents);

  // It has a private home and records of its own, and for a project only an empty folder.
  host::Locations locations = agents;
  locations.project_state += "-mcp-" + request.name;
  locations.project = locations.current = resolve(join_path(locations.project_state, "empty")).path;
  make_folders(locations.project);
  const std::string file = join_path(locations.config, "mcp/" + request.name + ".yaml");
  policy::Policy policy =
      load_policy(locations, has_entry(file) ? std::optional(file) : std::nullopt,
                  server_flags(request, command, locations.home), command.words);
  const policy::Origin origin{policy::Origin::Layer::User, request.file};
  policy.fs.project_replaced = origin;
  if (!command.folder.empty()) policy.fs.start_folder = {command.folder, origin};
  for (const auto& [name, value] : command.environment) policy.env.set[name] = {value, origin};
  // These of the user's own rules are meant for the agent's run.
  policy.mcp.clear();
  policy.publish.clear();
  policy.sign = policy.git_ssh = policy.ask = policy.audit = {};
  policy.workspace = {};
  return make_plan(policy, locations, command.words);
}

}  // namespace corral::run
