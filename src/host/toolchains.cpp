#include "host/toolchains.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/files.h"
#include "base/lists.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/expand_glob.h"
#include "host/writable_history.h"
#include "policy/glob.h"

namespace corral::host {
namespace {

// A script, its virtual environment's Python, and the Python that this was made from.
constexpr int kMostInterpreterSteps = 3;

bool is_in_project(const Locations& locations, std::string_view path) {
  return is_within(path, locations.project) && !is_within(locations.home, locations.project);
}

void hide_toolchain_credentials(HostFacts& host, const std::string& folder) {
  for (const std::string_view pattern : built_in_list("credentials")) {
    std::vector<ResolvedPath> files = policy::is_glob(pattern)
                                          ? expand_glob(folder, pattern, GlobUse::Cover)
                                          : std::vector{resolve(join_path(folder, pattern))};
    for (ResolvedPath& file : files) {
      if (file.kind == FileKind::File) {
        host.known.push_back({KnownPath::Role::Credential, std::move(file)});
      }
    }
  }
}

void add_toolchain_path(HostFacts& host, const std::string& path) {
  add_read_only(host, resolve(path));
}

void add_prefix_siblings(HostFacts& host, std::string_view prefix) {
  for (const std::string_view line : built_in_list("prefixes")) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (access(join_path(prefix, words.front()).c_str(), F_OK) < 0) continue;
    for (const std::string_view sibling : std::span(words).subspan(1)) {
      add_toolchain_path(host, join_path(prefix, sibling));
    }
  }
}

// "FOLDER!NAME" stands for all in the folder but NAME.
void add_listed_path(HostFacts& host, std::string_view word) {
  const std::size_t mark = word.find('!');
  const std::string path = join_path(host.locations.home, word.substr(0, mark));
  if (mark == std::string_view::npos) return add_toolchain_path(host, path);
  const std::vector<std::string_view> credentials = built_in_list("credentials");
  for (const FolderEntry& entry : entries_of(AT_FDCWD, path)) {
    if (entry.name != word.substr(mark + 1) && std::ranges::count(credentials, entry.name) == 0) {
      add_toolchain_path(host, join_path(path, entry.name));
    }
  }
}

bool add_listed_toolchain(HostFacts& host, std::string_view relative) {
  for (const std::string_view line : built_in_list("toolchains")) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (!is_within(relative, words.front())) continue;
    for (const std::string_view word : std::span(words).subspan(1)) add_listed_path(host, word);
    return true;
  }
  return false;
}

// Such a program finds its library relative to itself.
bool needs_its_prefix(const Locations& locations, const std::string& path) {
  constexpr auto kInterpreters = std::to_array<std::string_view>(
      {"python", "pypy", "node", "ruby", "perl", "php", "java", "lua"});
  const std::string_view prefix = parent_of(parent_of(path));
  if (name_of(parent_of(path)) != "bin" || is_within(locations.home, prefix)) return false;
  return std::ranges::any_of(kInterpreters,
                             [&](auto name) { return name_of(path).starts_with(name); }) ||
         access(join_path(prefix, "pyvenv.cfg").c_str(), F_OK) == 0;
}

std::string interpreter_of(const std::string& script) {
  const std::string start = start_of_file(script);
  if (!start.starts_with("#!")) return {};
  const std::string_view line = trim(std::string_view(start).substr(2, start.find('\n') - 2));
  return line.starts_with('/') ? std::string(line.substr(0, line.find_first_of(" \t"))) : "";
}

// A script from npm needs the packages beside it.
void add_program(HostFacts& host, const std::string& path) {
  ResolvedPath where = resolve(path);
  if (where.kind != FileKind::File || access(where.path.c_str(), X_OK) < 0) return;
  constexpr std::string_view kPackages = "/node_modules/";
  const std::size_t packages = where.path.find(kPackages);
  if (packages != std::string::npos) {
    where.path.resize(packages + kPackages.size() - 1);
    where.kind = FileKind::Folder;
  }
  const auto is_seen = [&](std::string_view place) { return is_shown_by_default(host, place); };
  if (is_seen(where.path) && std::ranges::all_of(where.links, is_seen, &Link::path)) return;
  if (where.kind == FileKind::File) add_interpreter(host, path);
  host.known.push_back({KnownPath::Role::Toolchain, std::move(where)});
}

void add_path_entry(HostFacts& host, const std::string& entry) {
  const Locations& locations = host.locations;
  const std::string& home =
      is_within(entry, locations.home) ? locations.home : locations.named_home;
  if (!is_within(entry, home) || entry == home || is_in_project(locations, entry)) return;
  if (!add_listed_toolchain(host, relative_to(entry, home))) {
    add_toolchain_path(host, entry);
    const std::string_view prefix = parent_of(entry);
    if (name_of(entry) == "bin" && prefix != home) add_prefix_siblings(host, prefix);
  }
  for (const FolderEntry& file : entries_of(AT_FDCWD, entry)) {
    if (file.kind == FolderEntry::Kind::Link) add_program(host, join_path(entry, file.name));
  }
}

}  // namespace

bool is_system_path(const HostFacts& host, std::string_view path) {
  return std::ranges::any_of(host.known, [&](const KnownPath& known) {
    return known.role == KnownPath::Role::System && is_within(path, known.where.path);
  });
}

bool is_shown_by_default(const HostFacts& host, std::string_view path) {
  using Role = KnownPath::Role;
  return is_in_project(host.locations, path) ||
         std::ranges::any_of(host.known, [&](const KnownPath& known) {
           return (known.role == Role::System || known.role == Role::Repository ||
                   (known.role == Role::Toolchain && !has_writable_link(host, known.where))) &&
                  is_within(path, known.where.path);
         });
}

bool is_writable_place(const HostFacts& host, std::string_view path) {
  return is_in_project(host.locations, path) || was_writable(host.once_writable, path);
}

bool has_writable_link(const HostFacts& host, const ResolvedPath& where) {
  return std::ranges::any_of(where.links,
                             [&](const Link& link) { return is_writable_place(host, link.path); });
}

std::string start_of_file(const std::string& path) {
  std::string start(256, '\0');
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  start.resize(std::max<ssize_t>(pread(file.get(), start.data(), start.size(), 0), 0));
  return start;
}

void add_read_only(HostFacts& host, ResolvedPath where, std::string why) {
  const auto is_same = [&](const KnownPath& known) {
    return known.role == KnownPath::Role::Toolchain && known.where.path == where.path &&
           std::ranges::equal(known.where.links, where.links, {}, &Link::path, &Link::path);
  };
  if (where.kind == FileKind::Missing || where.blocked ||
      std::ranges::any_of(host.known, is_same)) {
    return;
  }
  if (where.kind == FileKind::Folder) hide_toolchain_credentials(host, where.path);
  host.known.push_back({KnownPath::Role::Toolchain, std::move(where), std::move(why)});
}

void add_interpreter(HostFacts& host, const std::string& path) {
  std::string next = path;
  for (int step = 0; step < kMostInterpreterSteps && !next.empty(); ++step) {
    const ResolvedPath where = resolve(next);
    if (where.kind != FileKind::File || has_writable_link(host, where)) return;
    // In a virtual environment, python is a link to the one that it was made from.
    std::vector<std::string> locations = {where.path};
    for (const Link& link : where.links) locations.push_back(link.path);
    for (const std::string& place : locations) {
      if (is_system_path(host, place) || !needs_its_prefix(host.locations, place)) continue;
      add_toolchain_path(host, std::string(parent_of(place)));
      add_prefix_siblings(host, parent_of(parent_of(place)));
      add_read_only(host, where);
    }
    if (is_writable_place(host, where.path) || is_system_path(host, where.path)) return;
    // A script's first line cannot name a long path, so it may start its environment's Python
    // through the shell.
    const std::string beside = join_path(parent_of(where.path), "python");
    const bool is_in_environment = has_entry(join_path(parent_of(parent_of(beside)), "pyvenv.cfg"));
    next = is_in_environment ? beside : interpreter_of(where.path);
  }
}

void find_toolchains(HostFacts& host, std::string_view program) {
  const auto search_path = host.environment.find("PATH");
  if (search_path == host.environment.end()) return;
  std::vector<std::string_view> entries = split(search_path->second, ':');
  std::erase_if(entries, [](std::string_view entry) { return !entry.starts_with('/'); });
  for (const std::string_view entry : entries) add_path_entry(host, normalise(entry));
  if (program.empty() || program.find('/') != std::string_view::npos) return;
  for (const std::string_view entry : entries) {
    const std::string path = join_path(entry, program);
    if (access(path.c_str(), X_OK) < 0) continue;
    add_program(host, path);
    if (!is_system_path(host, entry)) add_interpreter(host, path);
    return;
  }
}

}  // namespace corral::host
