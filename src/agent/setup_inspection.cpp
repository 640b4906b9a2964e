// Reading what an agent is shown, for its credentials and for what it names in turn.

#include <fmt/format.h>

#include <algorithm>

#include "agent/command_needs.h"
#include "agent/endpoints/endpoints.h"
#include "agent/masking.h"
#include "agent/project_settings.h"
#include "agent/references.h"
#include "agent/settings_tree.h"
#include "agent/setup_references.h"
#include "agent/text_masking.h"
#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/toolchains.h"

namespace corral::agent {
namespace {

// Past this a file is a bundle or data, and no text that a user has typed a token into.
constexpr std::size_t kMostInspectedBytes = 1 << 20;
constexpr std::size_t kMostFolderEntries = 200'000;

// What a plug-in's or a program's maker has published holds none of the user's tokens.
bool is_published(std::string_view place) {
  const auto is_ending = [&](std::string_view ending) { return place.ends_with(ending); };
  return name_of(parent_of(place)) == "extensions" ||
         std::ranges::any_of(
             policy::Names{"/plugins/cache", "/plugins/marketplaces", "/installed-plugins",
                           "/versions", "/lib", "/.venv", "/venv", "/site-packages"},
             is_ending);
}

// Within a folder, most JSON is data, in which a random word is no credential.
bool is_named_as_settings(std::string_view path) {
  const std::string_view name = name_of(path);
  return name.find("config") != std::string_view::npos || name.starts_with("settings") ||
         name.find("mcp") != std::string_view::npos || name.starts_with("hooks");
}

}  // namespace

void SetupReferences::edit_for_endpoints(protocol::ValueTree& settings,
                                         const std::string& file) const {
  apply_endpoint_edits(profile_, file, settings);
}

std::size_t SetupReferences::mask(protocol::ValueTree& settings, const std::string& file) {
  edit_for_endpoints(settings, file);
  const std::vector<MaskedSetting> masked = mask_settings(settings, profile_.fields);
  for (host::LeftBehind& lost :
       find_lost_credentials(policy_, settings, masked, mounts_.shown(file))) {
    mounts_.leave_behind(std::move(lost.what), std::move(lost.fix));
  }
  return masked.size();
}

void SetupReferences::show_listed(const std::string& place, const ResolvedPath& where,
                                  std::optional<std::string> reach) {
  show(place, where, true, {.reach = std::move(reach)});
}

void SetupReferences::show(const std::string& place, const ResolvedPath& where, bool one_link,
                           const Referrer& from) {
  placed_.insert(place);
  Referrer next = referrer_at(place, where.path);
  if (from.reach) next.reach = from.reach;
  next.depth = from.depth + 1;
  const bool is_folder = where.kind == FileKind::Folder;
  const bool is_seen = mounts_.is_shown(where.path);
  // What a project's files name is not followed, but the user is told of it.
  if (is_within(where.path, host_.locations.project)) next.reach = "";
  if (!(is_folder && is_seen) && (!mounts_.is_granted(where.path) || next.reach)) {
    if (!(is_folder ? inspect_folder(next) : inspect_file(next, !is_seen))) return;
  }
  mounts_.show(place, where, one_link);
}

bool SetupReferences::inspect_folder(const Referrer& folder) {
  const bool published = is_published(folder.place);
  const std::optional<FolderContents> contents =
      list_setup_folder(folder.file, published, kMostFolderEntries);
  if (!contents) {
    mounts_.leave_behind(
        fmt::format("{}, which has over {} files", mounts_.shown(folder.file), kMostFolderEntries),
        "--ro " + shell_quote(folder.file));
    return false;
  }
  for (const std::string& name : contents->credentials) {
    const std::string path = join_path(folder.file, name);
    mounts_.hide({path, FileKind::File});
    if (!published && !mounts_.is_granted(path)) {
      mounts_.leave_behind("the credentials in " + mounts_.shown(path),
                           "--ro " + shell_quote(path));
    }
  }
  Referrer inner = folder;
  for (const std::string& name : contents->files) {
    inner.file = join_path(folder.file, name);
    inner.place = join_path(folder.place, name);
    inspect_file(inner, false);
  }
  // A cloned skill may hold any link, so one is followed only to instructions or a script.
  inner.file = folder.file;
  inner.reach = folder.reach.value_or("/");
  for (const std::string& name : contents->links) {
    pending_.push_back({join_path(folder.file, name), Use::Argument, inner});
  }
  return true;
}

// False if the file must stay out.
bool SetupReferences::inspect_file(const Referrer& file, bool is_alone) {
  if (!inspected_.insert(file.file).second) return true;
  const bool is_settings =
      is_settings_name(file.file) && (is_alone || is_named_as_settings(file.file));
  const std::optional<std::string> original =
      read_no_links(AT_FDCWD, file.file, is_settings ? kMaxSettingsBytes : kMostInspectedBytes);
  if (!original) return !is_settings;
  std::string text = *original;
  if (is_settings) {
    if (!inspect_settings(text, file, is_alone)) return false;
  } else if (file.file.ends_with("/.git/config")) {
    if (mask_credentials(text).count > 0) mounts_.hide({file.file, FileKind::File});
  } else if (text.find('\0') == std::string::npos) {
    const bool is_script = is_script_name(file.file) || text.starts_with("#!");
    MaskedNames names;
    if (is_script || !is_markdown_name(file.file)) mask_assignments(text, names);
    mask_prose(text, names);
    if (is_markdown_name(file.file)) add_instructions(*original, file);
    if (is_script) add_script(*original, file, is_alone);
    if (!names.empty() && !mounts_.is_granted(file.file)) {
      mounts_.leave_behind("a credential in " + mounts_.shown(file.file),
                           "--ro " + shell_quote(file.file));
    }
  }
  if (text != *original && !mounts_.is_granted(file.file)) {
    host_.agent.masked[file.file] = std::move(text);
  }
  return true;
}

void SetupReferences::add_script(std::string_view text, const Referrer& file, bool is_alone) {
  // A hook that lacks a file may let through what it is there to stop.
  const bool may_be_hook =
      !file.reach && (is_alone || file.place.find("/hooks/") != std::string::npos);
  for (std::string& path : home_paths_in(text, host_.locations.named_home)) {
    const Use use = is_script_name(path) ? Use::Argument : Use::Data;
    if (use == Use::Argument || may_be_hook) pending_.push_back({std::move(path), use, file});
  }
  if (may_be_hook) add_looped_folders(text, file);
  const bool looks_above = text.find("..") != std::string_view::npos;
  if (!is_alone && !may_be_hook && text.find("../") == std::string_view::npos) return;
  for (const std::string& name : neighbours_in(text)) {
    add_neighbour(name, file, is_alone);
    // As in ROOT=$(dirname "$0")/.. and then $ROOT/lib/common.sh.
    if (may_be_hook && looks_above && !name.starts_with(".."))
      add_neighbour("../" + name, file, is_alone);
    if (may_be_hook && name.ends_with(".py")) add_user_packages(name, file);
  }
}

// A hook that runs each script in a folder would find none, and pass.
void SetupReferences::add_looped_folders(std::string_view text, const Referrer& file) {
  for (const std::string& name : looped_folders_in(text, name_of(file.file))) {
    const std::string folder = normalise(join_path(parent_of(file.file), name));
    if (is_within(host_.locations.home, folder)) continue;
    for (const FolderEntry& entry : entries_of(AT_FDCWD, folder)) {
      const std::string path = join_path(folder, entry.name);
      if (is_script_name(path) || host::start_of_file(path).starts_with("#!")) {
        pending_.push_back({join_path(name, entry.name), Use::Page, file});
      } else {
        pending_.push_back({path, Use::Data, file});
      }
    }
  }
}

void SetupReferences::add_neighbour(const std::string& name, const Referrer& file, bool is_alone) {
  // Any file in the home or in a folder above could be called so by chance.
  const bool is_close = parent_of(file.file) != host_.locations.home && !name.starts_with("..");
  if (!is_script_name(name) && (!is_close || !is_alone)) return;
  if (!has_entry(join_path(parent_of(file.file), name))) return;
  const bool is_package = name.ends_with("/__init__.py");
  pending_.push_back({is_package ? std::string(parent_of(name)) : name,
                      is_package ? Use::Setting : Use::Page, file});
}

// Where `pip install --user` puts a module, with those that it needs.
void SetupReferences::add_user_packages(const std::string& name, const Referrer& file) {
  const std::string libraries = join_path(host_.locations.home, ".local/lib");
  for (const FolderEntry& python : entries_of(AT_FDCWD, libraries)) {
    std::string packages = join_path(libraries, python.name) + "/site-packages";
    if (has_entry(join_path(packages, name)))
      pending_.push_back({std::move(packages), Use::Setting, file});
  }
}

bool SetupReferences::inspect_settings(std::string& text, const Referrer& file, bool is_alone) {
  const SettingsFormat format = settings_format(file.file, text);
  try {
    protocol::ValueTree settings =
        parse_settings_at(file.file, host_.locations, text, {.source = mounts_.shown(file.file)});
    add_settings(settings, file);
    if (!mounts_.is_granted(file.file) && mask(settings, file.file) > 0) {
      text = write_settings(format, settings);
    }
    return true;
  } catch (const Error& fault) {
    if (mounts_.is_granted(file.file)) return true;
    if (is_alone) {
      host_.agent.warnings.push_back(std::string(fault.what()) + ", so it stays out");
    } else {
      mounts_.hide({file.file, FileKind::File});
      mounts_.leave_behind(fault.what(), "--ro " + shell_quote(file.file));
    }
    inspected_.erase(file.file);
    return false;
  }
}

}  // namespace corral::agent
