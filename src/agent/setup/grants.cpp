#include "agent/setup/grants.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "agent/masking.h"
#include "agent/references.h"
#include "agent/text_masking.h"
#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/rewrite.h"
#include "base/text.h"
#include "host/credential_stores.h"
#include "host/rule_paths.h"
#include "host/toolchains.h"

namespace corral::agent {
namespace {

constexpr std::size_t kMostScriptsSearched = 64;
constexpr std::size_t kLargestScriptSearched = 64 << 10;
constexpr std::size_t kLargestSourcedScript = 1 << 20;

// By its content or ending, since on some file systems every key is executable. A script with no
// "#!" may be one that only exports keys.
bool is_program_file(const std::string& path, const std::string& home) {
  constexpr auto kEndings = std::to_array<std::string_view>(
      {".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".rb", ".pl", ".awk", ".sed", ".jar"});
  constexpr auto kStarts =
      std::to_array<std::string_view>({"#!", "\177ELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"});
  const std::string start = host::start_of_file(path);
  if (std::ranges::any_of(kStarts, [&](auto magic) { return start.starts_with(magic); }))
    return true;
  if (std::ranges::none_of(kEndings, [&](auto ending) { return path.ends_with(ending); }))
    return false;
  if (host::credential_store_at(path, home)) return false;
  if (!path.ends_with("sh")) return true;
  const std::optional<std::string> text = read_file(path, kLargestSourcedScript);
  return text && mask_credentials(*text).count == 0;
}

// The words of a shell command, less its comments, that are absolute paths or start at the home.
std::vector<std::string> paths_in_command(std::string_view command, const std::string& home) {
  std::vector<std::string> paths;
  for (const std::string_view line : split(command, '\n')) {
    if (trim(line).starts_with('#') && !line.starts_with("#!")) continue;
    std::string text(line);
    for (const char* spelling : {"\"$HOME\"", "${HOME}", "$HOME"}) replace_all(text, spelling, "~");
    replace_all(text, "${XDG_CONFIG_HOME:-~/.config}", "~/.config");
    const auto add = [&](std::string_view word) {
      if (const std::size_t star = word.find("/*"); star != 0) word = word.substr(0, star);
      if (word.starts_with("~/")) paths.push_back(join_path(home, word.substr(2)));
      if (word.starts_with('/')) paths.emplace_back(word);
    };
    // A quoted path may hold spaces.
    std::ranges::replace(text, '\'', '"');
    for (const std::string_view piece : split(text, '"')) {
      if (piece.find(' ') != std::string_view::npos) add(piece);
    }
    const auto separates = [](char letter) {
      return std::string_view("\t\r\"`;&|()<>=!").find(letter) != std::string_view::npos;
    };
    std::ranges::replace_if(text, separates, ' ');
    std::ranges::for_each(split(text, ' '), add);
  }
  return paths;
}

}  // namespace

bool SetupGrants::is_visible(std::string_view path) const {
  return host::is_shown_by_default(host_, path) ||
         host::is_within_rule(policy_, host_, host::is_grant, path);
}

void SetupGrants::leave_behind(const ResolvedPath& where, std::string_view what) {
  if (is_visible(where.path)) return;
  files_.leave_behind(fmt::format("{} ({})", what, files_.shown(where.path)),
                      "--ro " + shell_quote(where.path));
}

// A hidden folder of the home, such as ~/.config, must stay a private folder inside. So where the
// host has a link there, one link for the whole path stands for all those on the way.
std::vector<Link> SetupGrants::links_for(const std::string& path, const ResolvedPath& where) const {
  const host::Locations& locations = host_.locations;
  const std::string named = normalise(path);
  const std::string& home =
      is_within(named, locations.home) ? locations.home : locations.named_home;
  if (!is_within(named, home) || !relative_to(named, home).starts_with('.')) return where.links;
  const std::string place = join_path(locations.home, relative_to(named, home));
  if (place == where.path) return {};
  return {{place, where.path}};
}

void SetupGrants::add_links(const std::string& path) {
  std::ranges::move(links_for(path, resolve(path)), std::back_inserter(host_.setup.links));
}

void SetupGrants::show(const std::string& path, std::string_view what, bool may_grant) {
  ResolvedPath where = resolve(path);
  if (where.blocked || (where.kind != FileKind::File && where.kind != FileKind::Folder)) return;
  if (is_visible(where.path)) return add_links(path);
  if (!may_grant || host::has_writable_link(host_, where) ||
      is_within(host_.locations.home, where.path)) {
    return leave_behind(where, what);
  }
  where.links = links_for(path, where);
  host::add_read_only(host_, std::move(where), std::string(what));
}

void SetupGrants::show_hooks(const std::string& folder, std::string_view what, bool may_grant) {
  show(folder, what, may_grant);
  const ResolvedPath where = resolve(folder);
  if (!is_visible(where.path)) return;
  for (const FolderEntry& entry : entries_of(AT_FDCWD, where.path)) {
    const std::string path = join_path(where.path, entry.name);
    if (entry.kind == FolderEntry::Kind::Folder || entry.name.ends_with(".sample")) continue;
    show_programs(shell_quote(path), what, may_grant);
  }
}

// A hook that runs each program in a folder would find none, and pass.
void SetupGrants::show_named_folder(const std::string& path, std::string_view what,
                                    bool may_grant) {
  const ResolvedPath where = resolve(path);
  const std::string& home = host_.locations.home;
  if (!is_within(where.path, home) || is_within(host_.locations.project, where.path) ||
      where.path == home || host::credential_store_at(where.path, home) ||
      searched_scripts_.size() == kMostScriptsSearched ||
      !searched_scripts_.insert(where.path).second) {
    return;
  }
  const std::vector<FolderEntry> entries = entries_of(AT_FDCWD, where.path);
  const auto is_program = [&](const FolderEntry& entry) {
    return is_program_file(resolve(join_path(where.path, entry.name)).path, home);
  };
  if (entries.empty()) return;
  if (std::ranges::all_of(entries, is_program)) return show_hooks(path, what, may_grant);
  leave_behind(where, fmt::format("a folder for {}", what));
}

void SetupGrants::show_programs(std::string_view command, std::string_view what, bool may_grant) {
  for (const std::string& path : paths_in_command(command, host_.locations.home)) {
    show_program(path, what, may_grant);
  }
}

void SetupGrants::show_program(const std::string& path, std::string_view what, bool may_grant) {
  const ResolvedPath where = resolve(path);
  if (where.kind == FileKind::Folder) show_named_folder(path, what, may_grant);
  if (where.kind != FileKind::File || is_within(where.path, "/proc")) return;
  if (!may_grant || host::has_writable_link(host_, where) ||
      !is_program_file(where.path, host_.locations.home)) {
    return leave_behind(where, fmt::format("a file for {}", what));
  }
  show(path, what);
  host::add_interpreter(host_, path);
  if (searched_scripts_.size() == kMostScriptsSearched ||
      !searched_scripts_.insert(where.path).second || host::is_system_path(host_, where.path)) {
    return;
  }
  const std::string script = read_file(where.path, kLargestScriptSearched).value_or("");
  if (script.find('\0') != std::string::npos) return;
  mask_script(where.path, script);
  show_programs(script, what, !host::is_writable_place(host_, where.path));
  show_neighbours(where.path, script, what);
  if (normalise(path) != where.path) show_neighbours(normalise(path), script, what);
}

// A hook that lacks a part may let through what it is there to stop, and git carries on without a
// filter that fails.
void SetupGrants::show_neighbours(const std::string& path, const std::string& script,
                                  std::string_view what) {
  const bool may_grant = !host::is_writable_place(host_, resolve(path).path);
  const auto beside = [&](const std::string& name) {
    return normalise(join_path(parent_of(path), name));
  };
  for (const std::string& name : neighbours_in(script)) {
    const bool is_package = name.ends_with("/__init__.py") && has_entry(beside(name));
    if (is_package) show_named_folder(std::string(parent_of(beside(name))), what, may_grant);
    if (is_script_name(name)) show_program(beside(name), what, may_grant);
  }
  for (const std::string& name : looped_folders_in(script, name_of(path))) {
    show_program(beside(name), what, may_grant);
  }
}

void SetupGrants::mask_script(const std::string& path, const std::string& script) {
  if (is_within(path, host_.locations.project) ||
      host::is_within_rule(policy_, host_, host::is_grant, path))
    return;
  std::string text = script;
  MaskedNames names;
  mask_assignments(text, names);
  mask_prose(text, names);
  if (names.empty()) return;
  host_.agent.masked[path] = std::move(text);
  files_.leave_behind("a credential in " + files_.shown(path), "--ro " + shell_quote(path));
}

}  // namespace corral::agent
