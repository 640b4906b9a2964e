// Deciding what a reference brings. setup_inspection.cpp reads what is brought.

#include "agent/setup_references.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "agent/command_needs.h"
#include "agent/credential_names.h"
#include "agent/references.h"
#include "base/files.h"
#include "base/letters.h"
#include "base/lists.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "policy/glob.h"

namespace corral::agent {
namespace {

constexpr int kDeepestReference = 8;  // Claude Code follows imports five deep

bool has_manifest(std::string_view folder) {
  return std::ranges::any_of(
      policy::Names{"package.json", "pyproject.toml", "requirements.txt", "pyvenv.cfg", "deno.json",
                    "go.mod", "Cargo.toml"},
      [&](std::string_view name) { return has_entry(join_path(folder, name)); });
}

// Empty if the shell would find it in a folder that the sandbox has as it is, or nowhere.
std::string find_own_program(std::string_view name, const host::Environment& host,
                             const SetupMounts& mounts) {
  const auto search_path = host.find("PATH");
  if (search_path == host.end() || !is_word_with(name, "_-.")) return {};
  for (const std::string_view folder : split(search_path->second, ':')) {
    const std::string path = join_path(folder, name);
    if (folder.starts_with('/') && access(path.c_str(), X_OK) == 0) {
      return mounts.is_granted(path) ? "" : path;
    }
  }
  return {};
}

// A program that is given one of these writes it.
bool is_output_name(std::string_view path) {
  return path.ends_with(".log") || path.ends_with(".pid") || path.ends_with(".lock");
}

bool is_record_name(std::string_view path) {
  std::string name = lowercase(name_of(path));
  std::ranges::replace_if(
      name, [](char letter) { return !is_alphanumeric(letter); }, ' ');
  const std::vector<std::string_view> words = split(name, ' ');
  return is_output_name(path) ||
         std::ranges::any_of(
             policy::Names{"log", "logs", "history", "cache", "state", "stats", "usage"},
             [&](std::string_view word) { return std::ranges::count(words, word) > 0; });
}

// The sandbox has its own of these.
bool is_sandboxes_own(std::string_view path) {
  return path == "/tmp" || is_within(path, "/dev") || is_within(path, "/proc") ||
         is_within(path, "/sys");
}

bool names_code_folder(std::string_view word) {
  return std::ranges::count(policy::Names{"--directory", "--project", "--prefix", "--cwd", "--dir",
                                          "-C", "--from", "cd", "cwd", "node", "npx", "PYTHONPATH"},
                            word) > 0;
}

// By profiles/credential-stores.list, in which the agent's own folder is a store too.
bool is_in_credential_store(std::string_view path, std::string_view home,
                            const policy::AgentProfile& profile) {
  const std::string name = lowercase(name_of(path));
  const auto is_store = [&](std::string_view line) {
    if (line.find('/') == std::string_view::npos) return policy::matches_name(line, name);
    if (!line.starts_with('~')) return is_within(path, line) || is_within(line, path);
    const std::string store = join_path(home, line.substr(2));
    const bool is_own =
        !profile.settings.empty() && parent_of(profile.settings.front()) == line.substr(2);
    return is_within(store, path) || (!is_own && is_within(path, store));
  };
  // A shell's start-up files are where most people keep their keys.
  const bool starts_shell =
      name.starts_with('.') &&
      (name.ends_with("shrc") || name.ends_with("profile") || name == ".zshenv");
  return starts_shell || std::ranges::any_of(built_in_list("credential-stores"), is_store);
}

bool is_lone_word(const std::string& path) {
  constexpr std::size_t kLongestToken = 8192;
  const std::string text = read_no_links(AT_FDCWD, path, kLongestToken).value_or("");
  return is_word_with(trim(text), "_-+/=.:") && is_named_credential(NameKind::Doubtful, trim(text));
}

}  // namespace

SetupReferences::SetupReferences(const policy::Policy& policy, host::HostFacts& host,
                                 const AgentHome& home, SetupMounts& mounts)
    : policy_(policy),
      profile_(*policy.agent.value().profile),
      host_(host),
      home_(home),
      mounts_(mounts) {}

Referrer SetupReferences::referrer_at(const std::string& place, const std::string& file) const {
  const std::string writable = mounts_.writable_around(file);
  if (writable.empty()) return {file, place};
  return {file, place, is_within(host_.locations.home, writable) ? "" : writable};
}

bool SetupReferences::may_read(const std::string& path) {
  return mounts_.admits(resolve(path));
}

void SetupReferences::add_settings(protocol::ValueTree& settings, const Referrer& from) {
  for_each_field(settings, profile_.fields,
                 [&](const SettingsField& field, protocol::ValueTree& value) {
                   if (!field.is_disabled) add_field(field, value, from);
                 });
  for (host::LeftBehind& need : find_unmet_needs(policy_, host_.environment, settings)) {
    mounts_.leave_behind(std::move(need.what), std::move(need.fix));
  }
}

void SetupReferences::add_field(const SettingsField& field, const protocol::ValueTree& value,
                                const Referrer& from) {
  if (field.kind == policy::FieldKind::Command) return add_command(field, value, from);
  const bool may_name_file = value.text.find_first_of("/{") != std::string::npos;
  if (field.kind == policy::FieldKind::File) {
    add_file(value.text, from);
  } else if (field.kind == policy::FieldKind::Workspace) {
    pending_.push_back({value.text, Use::Workspace, from});
  } else if (!may_name_file || field.kind == policy::FieldKind::Credential ||
             field.kind == policy::FieldKind::Headers ||
             judge_name(field.name) >= NameKind::Doubtful) {
    return;
  } else if (!field.server.empty() && names_code_folder(field.name)) {
    pending_.push_back({value.text, Use::Code, from});
  } else if (field.kind == policy::FieldKind::Variables) {
    // As in GITHUB_TOKEN_FILE.
    const std::string_view stem = field.name.substr(0, field.name.rfind('_'));
    if (judge_name(stem) < NameKind::Doubtful)
      pending_.push_back({value.text, Use::Argument, from});
  }
  for (std::string& path : braced_after(value.text, "{file:")) {
    pending_.push_back({std::move(path), Use::Page, from});
  }
}

void SetupReferences::add_command(const SettingsField& field, const protocol::ValueTree& value,
                                  const Referrer& from) {
  host::Environment environment;
  if (const auto path = host_.environment.find("PATH"); path != host_.environment.end()) {
    environment.insert(*path);
  }
  for (CommandWord& word : words_of_command(value)) {
    if (word.before == "PATH") {
      for (const std::string_view folder : split(word.text, ':')) {
        environment["PATH"].insert(0, expand(folder) + ":");
      }
      continue;
    }
    const std::string_view stem =
        std::string_view(word.before).substr(0, word.before.rfind("-file"));
    if (judge_name(stem) >= NameKind::Doubtful || is_output_name(word.text)) continue;
    if (word.is_program && !from.reach && word.text.find('/') == std::string::npos) {
      word.text = find_own_program(word.text, environment, mounts_);
    }
    const Use use = names_code_folder(word.before) ? Use::Code : Use::Argument;
    pending_.push_back({std::move(word.text), use, from, field.server.empty()});
  }
}

void SetupReferences::add_instructions(std::string_view text, const Referrer& from) {
  for (std::string& path : imports_in(text)) pending_.push_back({std::move(path), Use::Page, from});
  for (std::string& path : home_paths_in(text, host_.locations.named_home)) {
    if (is_script_name(path)) pending_.push_back({std::move(path), Use::Argument, from});
  }
}

void SetupReferences::add_file(std::string_view written, const Referrer& from) {
  if (written.starts_with("file://")) written.remove_prefix(written.find("//") + 2);
  pending_.push_back({std::string(written), Use::Setting, from});
}

// A script needs the packages that are installed for it, and a virtual environment its own.
void SetupReferences::add_package_of(const std::string& place, const std::string& path,
                                     const Referrer& from) {
  const auto add = [&](std::string_view folder) {
    pending_.push_back({std::string(folder), Use::Setting, from});
  };
  const std::string_view environment = parent_of(parent_of(place));
  if (has_entry(join_path(environment, "pyvenv.cfg"))) {
    add(environment);
    if (name_of(path).starts_with("python")) add(join_path(parent_of(parent_of(path)), "lib"));
    pending_.push_back({std::string(parent_of(environment)), Use::Code, from});
  }
  constexpr std::string_view kPackages = "/node_modules/";
  if (const std::size_t at = path.find(kPackages); at != std::string::npos) {
    return add(path.substr(0, at + kPackages.size() - 1));
  }
  if (!path.ends_with("js") && !path.ends_with(".ts")) return;
  std::string_view inner = path;
  for (std::string_view folder = parent_of(path); !is_within(host_.locations.home, folder);
       inner = std::exchange(folder, parent_of(folder))) {
    if (!has_entry(join_path(folder, "package.json"))) continue;
    add(join_path(folder, "package.json"));
    add(join_path(folder, "node_modules"));
    return add(inner);
  }
}

// As the agent or its shell will inside. Empty if a variable has no value there.
std::string SetupReferences::expand(std::string_view written) const {
  const host::Locations& locations = host_.locations;
  if (written == "~" || written.starts_with("~/"))
    return locations.home + std::string(written.substr(1));
  if (is_within(written, locations.named_home)) {
    return locations.home + std::string(written.substr(locations.named_home.size()));
  }
  if (!written.starts_with('$') && !written.starts_with("{env:")) return std::string(written);
  const bool has_braces = written.starts_with("${") || written.starts_with('{');
  const std::size_t end = has_braces ? written.rfind('}') : written.find('/');
  if (end == std::string_view::npos) return {};
  std::string_view name = written.substr(0, end);
  name.remove_prefix(has_braces ? name.find('{') + 1 : 1);
  if (name.starts_with("env:")) name.remove_prefix(name.find(':') + 1);
  const std::size_t fallback = name.find(":-");
  const std::string variable(name.substr(0, fallback));
  const std::string rest(written.substr(end + (has_braces ? 1 : 0)));
  if (variable == "HOME" || variable == "userHome") return locations.home + rest;
  if (const auto set = host_.environment.find(variable); set != host_.environment.end() &&
                                                         set->second.starts_with('/') &&
                                                         is_passed_in(policy_, variable)) {
    return expand(set->second + rest);
  }
  return fallback == std::string_view::npos ? ""
                                            : expand(std::string(name.substr(fallback + 2)) + rest);
}

void SetupReferences::finish() {
  constexpr std::size_t kMostReferences = 20'000;
  for (std::size_t count = 0; !pending_.empty(); ++count) {
    if (count == kMostReferences) {
      return mounts_.leave_behind(
          fmt::format("what the set-up names after its first {} paths", kMostReferences),
          "--ro PATH");
    }
    const Reference reference = std::move(pending_.front());
    pending_.pop_front();
    if (reference.from.depth < kDeepestReference) follow(reference);
  }
}

void SetupReferences::follow(const Reference& reference) {
  constexpr std::size_t kLongestPath = 4096;
  if (reference.written.size() > kLongestPath) return;
  const std::string& home = host_.locations.home;
  const Referrer& from = reference.from;
  std::string place = expand(reference.written);
  if (place.empty() || place.find('\0') != std::string::npos) return;
  std::string beside;
  if (!place.starts_with('/')) {
    // A command starts in the project, and so does a path in settings that lie in the home itself.
    const bool is_relative_to_file =
        reference.use == Use::Page ||
        (reference.use == Use::Setting && (from.file.empty() || parent_of(from.place) != home));
    if (!is_relative_to_file) return;
    beside = join_path(parent_of(from.file.empty() ? from.place : from.file), place);
    place = join_path(parent_of(from.place), place);
  }
  place = normalise(place);
  const std::string located =
      is_within(place, home) ? home_.locate(relative_to(place, home)) : place;
  for (const std::string& source : {beside, located, place}) {
    if (!source.empty() && has_entry(source)) return bring(place, source, reference);
  }
  if (reference.use == Use::Setting && policy::is_glob(place)) follow_glob(place, reference);
}

// One part at a time, for which each match is followed anew.
void SetupReferences::follow_glob(const std::string& pattern, const Reference& reference) {
  const std::size_t start = pattern.rfind('/', pattern.find_first_of("*?[")) + 1;
  const std::size_t end = std::min(pattern.find('/', start), pattern.size());
  const std::string folder = pattern.substr(0, start);
  const std::string part = pattern.substr(start, end - start);
  if (mounts_.is_granted(normalise(folder))) return;
  const auto add = [&](std::string path) {
    pending_.push_back({std::move(path), Use::Setting, reference.from});
  };
  if (part == "**") add(folder + (end < pattern.size() ? pattern.substr(end + 1) : "*"));
  for (const FolderEntry& entry : entries_of(AT_FDCWD, folder)) {
    if (entry.name.starts_with('.') || entry.name == part) continue;
    if (part == "**") {
      if (entry.kind == FolderEntry::Kind::Folder)
        add(folder + entry.name + pattern.substr(start - 1));
    } else if (policy::matches_name(part, entry.name)) {
      add(folder + entry.name + pattern.substr(end));
    }
  }
}

bool SetupReferences::is_in_own_folder(std::string_view place) const {
  const std::string_view own =
      profile_.settings.empty() ? "" : parent_of(profile_.settings.front());
  return !own.empty() && parent_of(place) == join_path(host_.locations.home, own);
}

bool SetupReferences::may_bring(const std::string& place, const ResolvedPath& where,
                                const Reference& reference) const {
  const std::string& home = host_.locations.home;
  const bool is_folder = where.kind == FileKind::Folder;
  // These are masked, whatever they are called: block-secrets.sh is a hook.
  const bool is_text = !is_folder && (is_markdown_name(where.path) || is_script_name(where.path));
  if (const std::optional<std::string>& reach = reference.from.reach) {
    return is_text && !reach->empty() && is_within(where.path, *reach);
  }
  if (is_text) return true;
  // Any script may name any file, so only the agent's own folder supplies a hook's data unasked.
  if (reference.use == Use::Data &&
      (is_folder || !is_in_own_folder(place) || place.ends_with(".jsonl"))) {
    return false;
  }
  if (is_folder && (reference.use == Use::Argument || reference.use == Use::Workspace ||
                    (reference.use == Use::Code && !has_manifest(where.path)))) {
    return false;
  }
  if (!is_folder && read_no_links(AT_FDCWD, where.path, 1 << 20).value_or("").starts_with("#!") &&
      access(where.path.c_str(), X_OK) == 0) {
    return true;
  }
  return reference.use != Use::Workspace && !is_in_credential_store(place, home, profile_) &&
         !is_in_credential_store(where.path, home, profile_) && !is_lone_word(where.path);
}

void SetupReferences::leave_behind(const ResolvedPath& where, const Reference& reference) {
  const std::string namer =
      reference.from.file.empty() ? "the command" : mounts_.shown(reference.from.file);
  const std::string flag = reference.use == Use::Workspace ? "--rw " : "--ro ";
  // A stranger's file must not get the user to grant their keys.
  const bool is_bait = reference.from.reach && !is_markdown_name(where.path) &&
                       is_in_credential_store(where.path, host_.locations.home, profile_);
  mounts_.leave_behind(fmt::format("{}, which {} names", mounts_.shown(where.path), namer),
                       is_bait ? "" : flag + shell_quote(where.path));
}

void SetupReferences::bring(const std::string& place, const std::string& source,
                            const Reference& reference) {
  const host::Locations& locations = host_.locations;
  const std::string_view in_home =
      is_within(place, locations.home) ? relative_to(place, locations.home) : "";
  if (host_.agent.files.contains(std::string(in_home)) || mounts_.is_left_out(in_home) ||
      placed_.contains(place)) {
    return;
  }
  const ResolvedPath where = resolve(source);
  const bool is_folder = where.kind == FileKind::Folder;
  // The host's agent runs it too.
  if (reference.is_hook && !reference.from.reach && is_script_name(where.path)) {
    mounts_.guard_if_writable(where);
  }
  if (is_within(place, locations.project) && mounts_.is_granted(place)) return;
  if (is_folder && (reference.use == Use::Page || is_within(locations.home, where.path))) return;
  if (is_sandboxes_own(where.path)) return;
  // The hook can keep its records in the private home.
  if (reference.use == Use::Data &&
      (is_record_name(place) ||
       (is_folder && (is_in_own_folder(place) || is_in_own_folder(place + "/x"))))) {
    return;
  }
  const bool is_seen = mounts_.is_granted(where.path) || mounts_.is_shown(where.path);
  if (!mounts_.admits(where)) return;
  if (!is_seen &&
      (!may_bring(place, where, reference) || is_within(locations.project, where.path))) {
    return leave_behind(where, reference);
  }
  // Not even a link is made for a file that is not the user's alone.
  if (is_seen && reference.from.reach && !may_bring(place, where, reference)) return;
  if (!is_folder && reference.use != Use::Page && !reference.from.reach) {
    add_package_of(place, where.path, reference.from);
  }
  show(place, where, source != place, reference.from);
}

}  // namespace corral::agent
