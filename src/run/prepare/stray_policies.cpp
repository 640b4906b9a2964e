#include "run/prepare/stray_policies.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/path.h"
#include "base/shortage.h"
#include "base/text.h"
#include "policy/layer.h"
#include "run/prepare/foreign_policy.h"

namespace corral::run {
namespace {

// Past this, listing a folder would slow the launch, and only the likeliest names are tried.
constexpr off_t kMaxListedFolderBytes = 256 << 10;

bool is_among(std::string_view word, std::string_view words) {
  return std::ranges::count(split(words, ' '), word) > 0;
}

// In any letter case, with a leading dot, and with any endings that settings or editors give.
bool is_named_like(std::string_view name, std::string_view stems) {
  const std::string lower = lowercase(trim(name));
  const std::vector<std::string_view> parts = split(lower, '.');
  return !parts.empty() && is_among(parts.front(), stems) &&
         std::all_of(parts.begin() + 1, parts.end(), [](std::string_view ending) {
           return is_among(
               ending,
               "yaml yml yam json jsonc json5 toml conf config cfg ini txt local override policy");
         });
}

std::vector<std::string> paths_named_like(const std::string& folder, std::string_view stems) {
  const Fd opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!opened && errno == ENOENT) return {};
  std::vector<std::string> paths;
  if (const auto listing = opened ? list_if_small(opened, kMaxListedFolderBytes) : std::nullopt) {
    for (const FolderEntry& entry : listing->entries) {
      if (is_named_like(entry.name, stems)) paths.push_back(join_path(folder, entry.name));
    }
  } else {
    for (const char* name : {"corral.yaml", "corral.yml", "corral.json", "Corral.yaml",
                             ".corral.yaml", "egg.yaml", "egg.yml"}) {
      if (has_entry(join_path(folder, name))) paths.push_back(join_path(folder, name));
    }
  }
  std::ranges::sort(paths);
  return paths;
}

// Other tools have a corral.json or an egg.json too. The text is searched and not parsed, as a file
// with a mistake in it, or in another format, was still meant as a policy.
bool mentions_policy_key(const std::string& path) {
  std::string text = lowercase(read_file(path, policy::kMaxPolicyBytes).value_or(""));
  std::erase_if(text, [](char letter) { return letter == '\0' || letter == '"'; });
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter >= 0x80 || letter <= ' '; }, ' ');
  text.insert(0, " ");
  return std::ranges::any_of(policy::policy_keys(), [&](std::string_view key) {
    for (std::size_t at = text.find(key); at != std::string::npos; at = text.find(key, at + 1)) {
      const std::size_t next = text.find_first_not_of(' ', at + key.size());
      if (std::string_view(" {,").find(text[at - 1]) != std::string_view::npos &&
          next != std::string::npos && (text[next] == ':' || text[next] == '=')) {
        return true;
      }
    }
    return false;
  });
}

// By the file and not its name: a Mac finds Corral.yaml when asked for corral.yaml.
bool is_in_use(const std::string& path, const std::vector<std::string>& read) {
  struct stat own {};
  const auto look = [](const std::string& file, struct stat& status) {
    if (stat(file.c_str(), &status) == 0) return true;
    throw_if_shortage("look at", file);
    return false;
  };
  if (!look(path, own)) return false;
  return std::ranges::any_of(read, [&](const std::string& other) {
    struct stat status {};
    return look(other, status) && status.st_ino == own.st_ino && status.st_dev == own.st_dev;
  });
}

// With those in a folder of such a name, as .corral/config.yaml is.
std::vector<std::string> find_lookalikes(const std::string& folder, std::string_view stems) {
  std::vector<std::string> paths = paths_named_like(folder, stems);
  if (std::ranges::count(paths, join_path(folder, ".corral")) > 0) {
    for (std::string& inner :
         paths_named_like(join_path(folder, ".corral"), "config corral policy")) {
      paths.push_back(std::move(inner));
    }
  }
  if (std::string inner = join_path(folder, ".config/corral.yaml"); has_entry(inner)) {
    paths.push_back(std::move(inner));
  }
  return paths;
}

Error stray_policy(const std::string& shown, const std::string& proper,
                   const host::Locations& locations) {
  return Error(shown + " looks like a policy, but corral does not read it under that name or there",
               {{has_entry(proper) ? "move its rules to" : "move it to",
                 abbreviate(proper, locations.home)}});
}

bool is_meant_as_policy(const std::string& path, const std::string& name) {
  if (name == "corral" || name == "egg" || is_another_tools_file(path)) return false;
  if (is_among(name, "corral.yaml corral.yml egg.yaml egg.yml")) return true;
  return !(name.starts_with("egg") && name.ends_with("json")) && mentions_policy_key(path);
}

}  // namespace

void refuse_stray_project_policy(const host::Locations& locations,
                                 const std::vector<std::string>& read) {
  const bool is_inside = is_within(locations.current, locations.project);
  for (std::string folder = is_inside ? locations.current : locations.project;;
       folder = parent_of(folder)) {
    for (const std::string& path :
         find_lookalikes(folder, "corral corralrc corralignore corral-local corral-policy egg")) {
      const std::string name = lowercase(name_of(path));
      if (name == ".corralignore") {
        throw Error(
            abbreviate(path, locations.home) + " looks like a policy, but corral does not read it",
            {{"move its paths to corral.yaml, as in", "deny: [.env]"}});
      }
      if (is_in_use(path, read) || !is_meant_as_policy(path, name)) continue;
      const char* proper =
          has_entry(join_path(locations.project, "egg.yaml")) ? "egg.yaml" : "corral.yaml";
      const Error error = stray_policy(std::string(relative_to(path, locations.project)),
                                       join_path(locations.project, proper), locations);
      throw Error(error.what(),
                  {error.fixes().front(), {"or for this run", "--policy " + shell_quote(path)}});
    }
    if (folder == locations.project) return;
  }
}

void refuse_stray_user_policy(const host::Locations& locations,
                              const std::vector<std::string>& read) {
  std::vector<std::string> paths =
      paths_named_like(locations.config, "config corral policy settings");
  for (const char* name : {"corral.yaml", "corral.yml", ".corral.yaml", ".corral.yml", ".corralrc",
                           ".corral/config.yaml", ".config/corral.yaml", ".config/corral.yml"}) {
    paths.push_back(join_path(locations.home, name));
  }
  for (const std::string& path : paths) {
    if (!has_entry(path) || is_in_use(path, read) || !mentions_policy_key(path)) continue;
    throw stray_policy(abbreviate(path, locations.home), join_path(locations.config, "config.yaml"),
                       locations);
  }
}

}  // namespace corral::run
