#include "plan/path_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "git/layout.h"
#include "host/rule_paths.h"
#include "plan/image.h"
#include "plan/system_files.h"

namespace corral::plan {
namespace {

using Kind = Mount::Kind;
using Role = host::KnownPath::Role;
using Strength = PathRule::Strength;

std::string access_word(policy::Access access) {
  constexpr std::array<const char*, 4> kWords = {"rw", "ro", "deny-write", "deny"};
  return kWords.at(static_cast<std::size_t>(access));
}

policy::Origin built_in(std::string what) {
  return {policy::Origin::Layer::Default, std::move(what)};
}

// `**/name` finds a file wherever it is moved under the glob's folder.
bool follows_moves(std::string_view glob) {
  return glob.starts_with("**/") && glob.find('/', 3) == std::string_view::npos;
}

class PathRuleGatherer {
 public:
  PathRuleGatherer(const policy::Policy& policy, const host::HostFacts& host, Plan& plan)
      : policy_(policy), host_(host), plan_(plan) {
    writable_.insert(host.once_writable.begin(), host.once_writable.end());
    writable_.insert(resolved_state(host));
    if (host::can_be_project(host_.locations)) writable_.insert(host.locations.project);
    for (const ResolvedPath& where : host::paths_of_rules(policy, host, host::is_write_grant)) {
      writable_.insert(where.path);
    }
  }

  std::vector<PathRule> gather() {
    add_project();
    add_private_folders();
    if (policy_.sudo.value) add_installable_folders();
    freeze_readonly_workspace();
    for (std::size_t index = 0; index < policy_.fs.rules.size(); ++index) {
      add_rule(policy_.fs.rules[index], host_.rule_paths[index]);
    }
    for (std::size_t index = 0; index < policy_.sockets.size(); ++index) {
      add_special(policy_.sockets[index], host_.sockets[index], FileKind::Socket);
    }
    for (std::size_t index = 0; index < policy_.devices.size(); ++index) {
      add_special(policy_.devices[index], host_.devices[index], FileKind::Device);
    }
    for (const host::KnownPath& known : host_.known) add_known(known);
    for (const Link& link : host_.setup.links) {
      path_rules_.push_back({{Kind::Link, link.path, FileKind::Link, false, link.target}});
    }
    add_guarded();
    return std::move(path_rules_);
  }

 private:
  [[nodiscard]] std::string shown(std::string_view path) const {
    return abbreviate(path, host_.locations.home);
  }

  [[nodiscard]] const Link* planted_link(const ResolvedPath& where) const {
    for (const Link& link : where.links) {
      for (std::string_view path = link.path; path != "/"; path = parent_of(path)) {
        if (writable_.contains(parent_of(path))) return &link;
      }
    }
    return nullptr;
  }

  std::size_t add_row(std::string rule, std::string subject, const policy::Origin& origin) {
    plan_.explanation.rows.push_back({"fs", std::move(rule), std::move(subject), origin});
    return plan_.explanation.rows.size() - 1;
  }

  // A path is reached by its usual name only if the links on the way are there too.
  void add(PathRule path_rule, const ResolvedPath& where) {
    path_rule.mount.path = where.path;
    path_rule.mount.shape = where.kind;
    const bool protects = path_rule.mount.is_cover();
    for (const Link& link : where.links) {
      if (protects) path_rules_.push_back({{Kind::Pin, link.path, FileKind::Link}});
      if (!protects ||
          (path_rule.strength == Strength::Named && path_rule.mount.kind == Kind::Hide)) {
        path_rules_.push_back({{Kind::Link, link.path, FileKind::Link, false, link.target}});
      }
    }
    // A link to /dev/null holds nothing to protect, and a planted one must not take that away.
    if (protects && !where.links.empty() && host::is_kernel_path(where.path)) return;
    path_rules_.push_back(std::move(path_rule));
  }

  void add_built_in(Mount mount, Strength strength, const std::string& rule,
                    const std::string& what, const ResolvedPath& where) {
    const policy::Origin origin = built_in(what);
    add({std::move(mount), strength, origin, add_row(rule, where.path, origin)}, where);
  }

  [[nodiscard]] bool project_is_writable() const {
    return policy_.workspace.value != policy::Workspace::ReadOnly;
  }

  void add_project() {
    if (policy_.fs.project_replaced) return;
    if (!host::can_be_project(host_.locations)) {
      plan_.explanation.notices.push_back({fmt::format(
          "{0} is not granted as a project: start in a project's folder, or pass --rw {0}",
          shown(host_.locations.project))});
      return;
    }
    const policy::Origin origin =
        project_is_writable() ? built_in("project") : policy_.workspace.origin;
    const std::string& project = host_.locations.project;
    add({{.writable = project_is_writable(), .map_owner = true},
         Strength::Project,
         origin,
         add_row(project_is_writable() ? "rw" : "ro", project, origin)},
        {project, FileKind::Folder});
  }

  // Also where it is a rule that grants the project.
  void freeze_readonly_workspace() {
    if (project_is_writable()) return;
    const policy::Origin& origin = policy_.workspace.origin;
    const ResolvedPath project{host_.locations.project, FileKind::Folder};
    for (const ResolvedPath* where : {&project, &host_.start_folder}) {
      if (where->kind != FileKind::Folder) continue;
      add({{Kind::Freeze}, Strength::Named, origin, add_row("deny-write", where->path, origin)},
          *where);
    }
  }

  void add_private_folders() {
    const bool throwaway = policy_.isolation.value == policy::Isolation::Strict;
    const std::string kept = join_path(resolved_project_state(host_), "home");
    if (!throwaway) plan_.run.own_folders.push_back(kept);
    ResolvedPath home = host_.home;
    home.kind = FileKind::Folder;
    add_built_in(throwaway ? Mount{.kind = Kind::Temporary, .writable = true}
                           : Mount{Kind::Home, "", FileKind::Folder, true, kept, true},
                 Strength::Default, "private", "home", home);
    if (host_.platform == host::Platform::Macos) return add_shared_macos_folders();
    for (const char* path : {"/tmp", "/var/tmp", "/dev/shm"}) {
      add_built_in({.kind = Kind::Temporary, .writable = true}, Strength::Default, "private",
                   "default", {path, FileKind::Folder});
    }
    add_built_in({.kind = Kind::Processes, .writable = true}, Strength::Own, "private", "default",
                 {"/proc", FileKind::Folder});
    path_rules_.push_back({{Kind::Terminals, "/dev/pts", FileKind::Folder, true}, Strength::Own});
    for (const Link& link :
         {Link{"/dev/ptmx", "pts/ptmx"}, Link{"/dev/fd", "/proc/self/fd"},
          Link{"/dev/stdin", "fd/0"}, Link{"/dev/stdout", "fd/1"}, Link{"/dev/stderr", "fd/2"}}) {
      path_rules_.push_back({{Kind::Link, link.path, FileKind::Link, false, link.target}});
    }
  }

  void add_installable_folders() {
    const policy::Origin& origin = policy_.sudo.origin;
    const auto add_folder = [&](Kind kind, const std::string& path) {
      add({{.kind = kind, .writable = true},
           Strength::Default,
           origin,
           add_row("private", path, origin)},
          {path, FileKind::Folder});
    };
    for (const std::string& path : installable_folders(policy_, host_))
      add_folder(Kind::Installable, path);
    add_folder(Kind::Temporary, "/run");
  }

  // They stay closed even within a grant, as the host's do on Linux.
  void add_shared_macos_folders() {
    for (const char* path : {"/private/tmp", "/private/var/tmp", "/private/var/folders"}) {
      add_built_in({.kind = Kind::Temporary, .writable = true}, Strength::Default, "private",
                   "default", {path, FileKind::Folder});
    }
  }

  void refuse_planted_link(const std::string& named, const ResolvedPath& where,
                           const policy::Origin& origin) const {
    if (const Link* link = planted_link(where)) {
      throw Error(fmt::format("{}: {} leads through the link {}, which a sandbox could have made",
                              origin.text(), shown(named), shown(link->path)),
                  {{"if you mean where it leads, name that", shell_quote(where.path)}});
    }
  }

  // /proc is made afresh, so only what is the same in every one can be covered.
  static void refuse_kernel_cover(const policy::FileRule& rule, const ResolvedPath& where) {
    const bool is_per_process = is_within(rule.path, "/proc") && !where.links.empty();
    if (is_per_process || rule.path == "/proc" || rule.path == "/dev" || rule.path == "/dev/pts") {
      throw Error(fmt::format("{}: {} cannot be covered", rule.origin.text(), rule.path),
                  {{"fix", "leave this rule out: the sandbox has its own, and not the host's"}});
    }
  }

  void add_rule(const policy::FileRule& rule, const std::vector<ResolvedPath>& matches) {
    const std::size_t row =
        add_row(access_word(rule.access), join_path(rule.path, rule.glob), rule.origin);
    if (!rule.glob.empty()) {
      plan_.explanation.rows[row].subject += fmt::format(" ({} at launch)", matches.size());
    }
    for (const ResolvedPath& where : matches) {
      if (host::is_grant(rule)) {
        add_grant(rule, where, row);
        continue;
      }
      if (rule.glob.empty()) refuse_kernel_cover(rule, where);
      PathRule path_rule{{.kind = rule.access == policy::Access::Deny ? Kind::Hide : Kind::Freeze},
                         rule.glob.empty() ? Strength::Named : Strength::GlobDeny,
                         rule.origin,
                         row};
      // A later run matches the glob on the host, and would miss a file that has moved in a stage.
      if (follows_moves(rule.glob) && where.links.empty() && plan_.launch.staged.empty()) {
        path_rule.movable_under = rule.path;
      }
      add(std::move(path_rule), where);
    }
  }

  [[noreturn]] static void refuse_special_grant(const ResolvedPath& where,
                                                const policy::Origin& origin) {
    const std::string flag = where.kind == FileKind::Socket ? "--socket " : "--device ";
    throw Error(fmt::format("{}: {} cannot be granted as a file", origin.text(), where.path),
                {{"for a socket or a device",
                  flag + (where.kind == FileKind::Folder ? "PATH" : shell_quote(where.path))}});
  }

  void add_grant(const policy::FileRule& rule, const ResolvedPath& where, std::size_t row) {
    const bool spread = rule.path == "/" || rule.path == "/run";
    const bool named = rule.glob.empty() && !spread;
    const bool overruled = !project_is_writable() &&
                           is_within(where.path, host_.locations.project) &&
                           rule.origin.rank < policy_.workspace.origin.rank;
    const bool writable = rule.access == policy::Access::ReadWrite && !overruled;
    if (overruled) plan_.explanation.rows[row].rule = "ro";
    if (spread && planted_link(where) != nullptr) return;
    refuse_planted_link(rule.path, where, rule.origin);
    if (where.kind == FileKind::Missing || where.blocked) {
      if (!named) return;
      plan_.explanation.rows[row].mechanism = "nothing to grant: it does not exist";
      plan_.explanation.notices.push_back({fmt::format(
          "{}: {} does not exist, so it is not granted", rule.origin.text(), shown(rule.path))});
      return;
    }
    const bool kernel =
        host::is_kernel_path(where.path) || (writable && is_within(where.path, "/sys"));
    if (kernel || where.kind == FileKind::Socket || where.kind == FileKind::Device ||
        where.path == "/") {
      if (!named) return;
      refuse_special_grant(where, rule.origin);
    }
    const Strength strength =
        named ? Strength::Named : (rule.glob.empty() ? Strength::Spread : Strength::GlobGrant);
    add({{.writable = writable, .map_owner = writable || (!spread && !is_system(where.path))},
         strength,
         rule.origin,
         row},
        where);
  }

  [[nodiscard]] bool is_system(std::string_view path) const {
    return is_within(path, "/sys") ||
           std::ranges::any_of(host_.known, [&](const host::KnownPath& known) {
             return known.role == Role::System && is_within(path, known.where.path);
           });
  }

  void add_special(const policy::Setting<std::string>& named, const ResolvedPath& where,
                   FileKind kind) {
    const bool socket = kind == FileKind::Socket;
    const std::string word = socket ? "socket" : "device";
    refuse_planted_link(named.value, where, named.origin);
    if (where.kind != kind) {
      throw Error(fmt::format("{}: {} is not a {}", named.origin.text(), named.value, word),
                  {{"check the path", "ls -lL " + shell_quote(named.value)}});
    }
    add({{.kind = socket ? Kind::Socket : Kind::Device, .map_owner = socket},
         Strength::Named,
         named.origin,
         add_row(word, named.value, named.origin)},
        where);
  }

  void add_known(const host::KnownPath& known) {
    const ResolvedPath& where = known.where;
    if (policy_.image && gives_way_to_image(known, host_)) return;
    if (policy_.sudo.value && is_settled_by_copy(known)) return;
    switch (known.role) {
      case Role::System:
        return add_built_in({}, Strength::Toolchain, "ro", "system", where);
      case Role::SystemText:
        return add_system_text(where);
      case Role::SystemCopy:
        return add({{.kind = Kind::Text, .source = known.text}}, where);
      case Role::Toolchain:
        return add_toolchain(where, known.text.empty() ? "toolchain" : known.text);
      case Role::Repository:
        if (policy_.fs.project_replaced) return;
        return add_built_in({.writable = project_is_writable(), .map_owner = true},
                            Strength::Project, project_is_writable() ? "rw" : "ro", "git folder",
                            where);
      case Role::Guarded:
      case Role::GitConfig:
        if (note_staged_guard(known, plan_)) return;
        return guarded_.push_back(&known);
      case Role::Settings:
        if (note_staged_guard(known, plan_)) return;
        return freeze_guarded(where);
      case Role::Credential:
        return add_built_in({Kind::Hide}, Strength::Guard, "deny", "credential", where);
      case Role::RootOnly:
        return add_built_in({Kind::Hide}, Strength::Guard, "deny", "root only", where);
      case Role::RootWritable:
        return add_built_in({Kind::Freeze}, Strength::Own, "deny-write", "root only", where);
      case Role::Device:
        return add({{Kind::Device}}, where);
      case Role::Gpu:
        return add({{where.kind == FileKind::Device ? Kind::Device : Kind::Host},
                    Strength::Default,
                    policy_.gpu.origin,
                    add_row("gpu", where.path, policy_.gpu.origin)},
                   where);
      case Role::OwnFile:
        return add_built_in({Kind::Freeze}, Strength::Own, "deny-write", "corral's own", where);
      case Role::OwnState:
        return add_built_in({Kind::Hide}, Strength::Own, "deny", "corral's own", where);
    }
  }

  void freeze_guarded(const ResolvedPath& where) {
    add_built_in({Kind::Freeze}, Strength::Guard, "deny-write", "guarded", where);
  }

  // In a shared folder such as the home, the guard watches too little to keep a copy in step.
  [[nodiscard]] bool can_have_copy(const ResolvedPath& where,
                                   const std::vector<std::string>& trees) const {
    const auto is_watched = [&](const std::string& path) {
      return !git::is_repository_link(path) &&
             std::ranges::any_of(trees, [&](const std::string& tree) {
               return tree != path && is_within(path, tree);
             });
    };
    const auto has_rule_within = [&](const PathRule& path_rule) {
      return is_within(path_rule.mount.path, where.path) && path_rule.mount.kind != Kind::Link &&
             path_rule.mount.kind != Kind::Pin &&
             (path_rule.mount.kind != Kind::Hide || path_rule.mount.path == where.path);
    };
    return !plan_.launch.locks.holds_gvisor && plan_.launch.locks.preloads && !where.blocked &&
           where.kind <= FileKind::File && is_watched(where.path) &&
           std::ranges::all_of(where.links, is_watched, &Link::path) &&
           std::ranges::none_of(path_rules_, has_rule_within);
  }

  // Last, as a rule about a part of one keeps it read-only.
  void add_guarded() {
    std::vector<std::string> trees;
    for (const PathRule& path_rule : path_rules_) {
      host::Locations as_project = host_.locations;
      as_project.project = path_rule.mount.path;
      if (path_rule.mount.kind == Kind::Host && path_rule.mount.writable &&
          path_rule.mount.shape == FileKind::Folder && host::can_be_project(as_project)) {
        trees.push_back(path_rule.mount.path);
      }
    }
    for (const host::KnownPath* known : guarded_) {
      const ResolvedPath& where = known->where;
      const bool is_config = known->role == Role::GitConfig && where.links.empty() &&
                             name_of(where.path).starts_with("config");
      const bool has_copy = can_have_copy(where, trees);
      // On macOS only a config has one, and the command changes that by asking the guard.
      const bool is_macos = host_.platform == host::Platform::Macos;
      if (!has_copy || is_macos) freeze_guarded(where);
      if (!has_copy || (is_macos && !is_config) || where.kind == FileKind::Missing) continue;
      const std::string folder(parent_of(where.path));
      using Covered = GuardSpec::Covered;
      plan_.workspace.guard.covered.push_back(
          {where.path, is_config ? Covered::Kind::GitConfig : Covered::Kind::Files});
      // Or the command could put another repository in its place.
      if (!is_macos && (is_config || name_of(folder) == ".git"))
        path_rules_.push_back({{Kind::Pin, folder, FileKind::Folder, true}});
    }
  }

  void add_system_text(const ResolvedPath& where) {
    if (auto text = system_text(where.path, host_, plan_.launch.identity)) {
      add_built_in({.kind = Kind::Text, .source = std::move(*text)}, Strength::Default, "private",
                   "default", where);
    }
  }

  void add_toolchain(const ResolvedPath& where, const std::string& what) {
    if (is_within(host_.locations.home, where.path)) return;
    if (const Link* link = planted_link(where)) {
      if (is_within(link->path, host_.locations.project)) return;
      plan_.explanation.notices.push_back(
          {fmt::format("{} is a link that a sandbox could have made; to follow it: --ro {}",
                       shown(link->path), shell_quote(where.path))});
      return;
    }
    add_built_in({.map_owner = !is_system(where.path)}, Strength::Toolchain, "ro", what, where);
  }

  const policy::Policy& policy_;
  const host::HostFacts& host_;
  Plan& plan_;
  std::set<std::string, std::less<>> writable_;  // by this sandbox or an earlier one
  std::vector<PathRule> path_rules_;
  std::vector<const host::KnownPath*> guarded_;
};

}  // namespace

std::vector<PathRule> gather_path_rules(const policy::Policy& policy, const host::HostFacts& host,
                                        Plan& plan) {
  return PathRuleGatherer(policy, host, plan).gather();
}

}  // namespace corral::plan
