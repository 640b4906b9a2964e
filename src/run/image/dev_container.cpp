#include "run/image/dev_container.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/project_settings.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "policy/keys_image.h"

namespace corral::run {
namespace {

using protocol::ValueTree;

constexpr std::string_view kKeysForHost =
    "initializeCommand mounts runArgs privileged workspaceMount capAdd securityOpt appPort "
    "forwardPorts";
constexpr std::string_view kKeysLeftOut = "features postAttachCommand remoteUser containerUser";

// Their output goes to standard error, and they get none of the command's input.
constexpr std::string_view kSetUpScript = R"(#!/bin/sh
step() {{
  echo "corral: running the dev container's $1" >&2
  (cd {project} && /bin/sh -c "$2") </dev/null >&2 && return
  echo "corral: the dev container's $1 failed with status $?, so the command does not start" >&2
  exit 125
}}
mark=$HOME/.local/state/corral-created/{stamp:016x}
if [ ! -e "$mark" ]; then
{once}  mkdir -p "${{mark%/*}}" && : >"$mark"
fi
{always}exec "$@"
)";

std::string find_dev_container_file(const std::string& project) {
  for (const char* name : {".devcontainer/devcontainer.json", ".devcontainer.json"}) {
    if (std::string path = join_path(project, name); has_entry(path)) return path;
  }
  std::vector<std::string> found;
  const std::string folder = join_path(project, ".devcontainer");
  for (const FolderEntry& entry : entries_of(AT_FDCWD, folder)) {
    std::string path = fmt::format("{}/{}/devcontainer.json", folder, entry.name);
    if (has_entry(path)) found.push_back(std::move(path));
  }
  if (found.size() == 1) return found.front();
  throw Error(fmt::format("{} has {} .devcontainer/devcontainer.json", project,
                          found.empty() ? "no" : "several dev containers, and no"),
              {{"add one, or name an image", "--image REF"}});
}

std::vector<std::string> keys_among(const ValueTree& values, std::string_view keys) {
  std::vector<std::string> found;
  for (const std::string_view key : split(keys, ' ')) {
    const ValueTree& value = values[key];
    const bool is_empty = value.children.empty() && (value.text.empty() || value.text == "false");
    if (!is_empty) found.emplace_back(key);
  }
  return found;
}

}  // namespace

DevContainer DevContainer::of_project(const host::Locations& locations) {
  const std::string file = find_dev_container_file(locations.project);
  const policy::Origin origin{.layer = policy::Origin::Layer::Project,
                              .source = std::string(relative_to(file, locations.project))};
  const std::string real = resolve(file).path;
  if (!is_within(real, locations.project))
    throw policy::error_at(origin, "it is a link out of the project", {{"fix", "copy it in"}});
  const std::optional<std::string> text = read_no_links(AT_FDCWD, real, kMostFileBytes);
  if (!text) throw_errno("read", file);
  return {agent::kParseSettings(agent::SettingsFormat::Json, *text, origin), file,
          locations.project};
}

DevContainer::DevContainer(ValueTree values, std::string file, std::string project)
    : values_(std::move(values)), file_(std::move(file)), project_(std::move(project)) {
  if (values_.kind != ValueTree::Kind::Object || values_.repeats_a_key())
    throw policy::error_at(origin(), "it must be one object, with each key once");
  if (!values_["dockerComposeFile"].is_null()) {
    throw policy::error_at(origin(),
                           "dockerComposeFile names several containers, and a sandbox is one",
                           {{"start them from inside", "corral --containers ..."}});
  }
  read_build();
  if (!build.empty()) return;
  if (values_["image"].is_null()) {
    throw policy::error_at(origin(), "it has neither image nor build.dockerfile",
                           {{"add", R"("image": "debian:12")"}});
  }
  // A project's file may not choose one of the host's files or local images.
  reference = policy::registry_reference(text_of(values_["image"]), origin());
}

policy::Origin DevContainer::origin() const {
  return {policy::Origin::Layer::Project, std::string(relative_to(file_, project_))};
}

std::string DevContainer::value_of_reference(std::string_view named, const Variables& inside) {
  if (named == "localWorkspaceFolder" || named == "containerWorkspaceFolder") return project_;
  if (named.ends_with("WorkspaceFolderBasename")) return std::string(name_of(project_));
  const std::string_view kind = named.substr(0, named.find(':'));
  if (kind == named || (kind != "containerEnv" && kind != "localEnv" && kind != "env"))
    return fmt::format("${{{}}}", named);  // the shell's own
  named.remove_prefix(kind.size() + 1);
  const std::string name(named.substr(0, named.find(':')));
  if (kind != "containerEnv") hosts_variables_.push_back("localEnv:" + name);
  if (kind == "containerEnv" && inside.contains(name)) return inside.at(name);
  return std::string(named.substr(std::min(name.size() + 1, named.size())));
}

std::string DevContainer::text_of(const ValueTree& value, const Variables& inside) {
  if ((value.kind != ValueTree::Kind::Text && value.kind != ValueTree::Kind::Word) ||
      value.text.find('\0') != std::string::npos) {
    throw policy::error_at(
        origin(), fmt::format("{} must be text", value.key.empty() ? "each word" : value.key));
  }
  std::string text;
  std::string_view rest = value.text;
  for (std::size_t at = 0; (at = rest.find("${")) != std::string_view::npos;) {
    const std::size_t end = rest.find('}', at);
    if (end == std::string_view::npos) break;
    text.append(rest.substr(0, at))
        .append(value_of_reference(rest.substr(at + 2, end - at - 2), inside));
    if (text.size() > kMostFileBytes) throw policy::error_at(origin(), "a value grows past 1MB");
    rest.remove_prefix(end + 1);
  }
  return text.append(rest);
}

void DevContainer::read_build() {
  const ValueTree& asked = values_["build"];
  const auto path_for = [&](const ValueTree& usual, const ValueTree& older) {
    const ValueTree& value = usual.is_null() ? older : usual;
    return normalise(path_from(parent_of(file_), value.is_null() ? "." : text_of(value)));
  };
  if (asked["dockerfile"].is_null() && values_["dockerFile"].is_null()) return;
  dockerfile = path_for(asked["dockerfile"], values_["dockerFile"]);
  build = {"--file=" + dockerfile};
  if (!asked["target"].is_null()) build.push_back("--target=" + text_of(asked["target"]));
  for (const ValueTree& argument : asked["args"].children)
    build.push_back(fmt::format("--build-arg={}={}", argument.key, text_of(argument)));
  build.push_back(path_for(asked["context"], values_["context"]));
}

// A text is for a shell, a list is a program's words, and an object holds several of either.
std::string DevContainer::script_for(const ValueTree& command, const Variables& inside) {
  const bool is_several = command.kind == ValueTree::Kind::Object;
  if (!is_several && command.kind != ValueTree::Kind::List) return text_of(command, inside);
  std::vector<std::string> parts;
  parts.reserve(command.children.size());
  for (const ValueTree& part : command.children) {
    parts.push_back(is_several ? "(" + script_for(part, inside) + "\n)"
                               : shell_quote(text_of(part, inside)));
  }
  return join(parts, is_several ? " && " : " ");
}

std::string DevContainer::steps_for(std::initializer_list<const char*> keys,
                                    const Variables& inside) {
  std::string steps;
  for (const char* key : keys) {
    const std::string script = values_[key].is_null() ? "" : script_for(values_[key], inside);
    if (!script.empty()) steps += fmt::format("step {} {}\n", key, shell_quote(script));
  }
  return steps;
}

std::vector<std::string> DevContainer::complete(policy::StoredImage& image) {
  for (const char* key : {"containerEnv", "remoteEnv"}) {
    const Variables before = image.environment;
    for (const ValueTree& variable : values_[key].children) {
      if (variable.key.empty() || variable.key.find_first_of({'=', '\0'}) != std::string::npos)
        throw policy::error_at(origin(), fmt::format("{} must map names to text", key));
      if (!variable.is_null()) image.environment[variable.key] = text_of(variable, before);
      if (variable.is_null() && variable.key != "PATH") image.environment.erase(variable.key);
    }
  }
  const std::string once = steps_for(
      {"onCreateCommand", "updateContentCommand", "postCreateCommand"}, image.environment);
  const std::string always = steps_for({"postStartCommand"}, image.environment);
  if (!once.empty() || !always.empty()) {
    image.set_up =
        fmt::format(fmt::runtime(kSetUpScript), fmt::arg("project", shell_quote(project_)),
                    fmt::arg("stamp", add_to_digest(kDigestStart, image.digest + once)),
                    fmt::arg("once", once), fmt::arg("always", always));
  }
  std::vector<std::string> for_host = keys_among(values_, kKeysForHost);
  if (!values_["build"]["options"].is_null()) for_host.emplace_back("build.options");
  for_host.insert(for_host.end(), hosts_variables_.begin(), hosts_variables_.end());
  std::vector<std::string> remarks;
  const auto name = [&](std::string_view what, const std::vector<std::string>& keys) {
    if (!keys.empty())
      remarks.push_back(fmt::format("{}: {}: {}", origin().text(), what, join(keys, ", ")));
  };
  name("not obeyed, as they would reach the host", for_host);
  name("not supported, so left out", keys_among(values_, kKeysLeftOut));
  return remarks;
}

}  // namespace corral::run
