#include "plan/mounts.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>
#include <tuple>

#include "base/error.h"
#include "base/path.h"

namespace corral::plan {
namespace {

using Strength = PathRule::Strength;

// The kernel allows 100,000 mounts in a namespace by default, the host's own included.
constexpr std::size_t kMaxMounts = 90'000;

// What the path rules settled so far make of the paths under `path`.
struct Ground {
  enum class Kind { Absent, Host, Installable, Private, Hidden };

  std::string path = "/";
  Kind kind = Kind::Absent;
  bool writable = false;
  std::string mount_path = "/";
  const PathRule* decided_by = nullptr;
  const PathRule* own = nullptr;  // the path rule on corral's files that it lies within
};

auto precedence(const PathRule& path_rule) {
  const int strictness =
      path_rule.mount.kind == Mount::Kind::Hide ? 2 : int{!path_rule.mount.writable};
  return std::tuple(path_rule.strength, path_rule.origin.rank, strictness);
}

// The guard backs up the other covers, and holds whatever replaces their files.
bool is_promised(const PathRule& path_rule) {
  return path_rule.strength == Strength::Own ||
         path_rule.origin.layer != policy::Origin::Layer::Default;
}

// The path rules on one path, by what they are about.
struct Contest {
  PathRule* sight = nullptr;   // what is seen there, if anything
  PathRule* freeze = nullptr;  // only ever takes writing away
  PathRule* link = nullptr;
  PathRule* pin = nullptr;

  PathRule*& place_of(const PathRule& path_rule) {
    switch (path_rule.mount.kind) {
      case Mount::Kind::Freeze:
        return freeze;
      case Mount::Kind::Link:
        return link;
      case Mount::Kind::Pin:
        return pin;
      default:
        return sight;
    }
  }
};

class Settlement {
 public:
  explicit Settlement(Plan& plan) : plan_(plan) {}

  void settle(std::span<PathRule> path_rules) {
    const std::string& path = path_rules.front().mount.path;
    while (!is_within(path, grounds_.back().path)) grounds_.pop_back();
    Contest contest;
    for (PathRule& path_rule : path_rules) {
      if (gives_way(path_rule)) continue;
      PathRule*& best = contest.place_of(path_rule);
      PathRule* loser = &path_rule;
      if (best == nullptr || precedence(path_rule) > precedence(*best)) std::swap(best, loser);
      if (loser != nullptr) overruled(*loser, *best);
    }
    if (contest.sight != nullptr) {
      settle_visibility(*contest.sight, contest.freeze);
      // A grant within another has no mount of its own.
      const bool is_loose = on_writable_host() && ground().mount_path != path;
      if (contest.pin != nullptr && is_loose) place(*contest.pin, ground().kind);
    } else if (contest.freeze != nullptr) {
      freeze(*contest.freeze);
    } else if (contest.pin != nullptr && on_writable_host()) {
      place(*contest.pin, ground().kind);
    } else if (contest.link != nullptr && !shows_host_tree(path)) {
      plan_.launch.mounts.push_back(contest.link->mount);
    }
  }

  void add_pins() {
    for (const std::string& path : pins_) {
      plan_.launch.mounts.push_back({Mount::Kind::Pin, path, FileKind::Folder, true});
    }
    std::ranges::stable_sort(plan_.launch.mounts, path_order, &Mount::path);
  }

 private:
  [[nodiscard]] const Ground& ground() const { return grounds_.back(); }

  // As it is, or through a layer or a copy.
  [[nodiscard]] bool shows_host_tree(std::string_view path) const {
    return ground().kind == Ground::Kind::Host || (ground().kind == Ground::Kind::Installable &&
                                                   (lies_on_host(path) || is_within(path, "/etc")));
  }

  [[nodiscard]] bool is_system_in_layer(const Mount& mount) const {
    return ground().kind == Ground::Kind::Installable && lies_on_host(mount.path) &&
           !mount.map_owner;
  }

  [[nodiscard]] bool is_shown_by_layer(const PathRule& path_rule) const {
    const Mount& mount = path_rule.mount;
    return mount.kind == Mount::Kind::Host && ground().kind == Ground::Kind::Installable &&
           shows_host_tree(mount.path) && path_rule.strength <= Strength::Toolchain &&
           !mount.writable;
  }

  [[nodiscard]] bool on_writable_host() const {
    return ground().kind == Ground::Kind::Host && ground().writable;
  }

  // Of a glob's many matches, one that takes effect speaks for the rule.
  void note(const PathRule& path_rule, std::string mechanism, bool takes_effect = true) {
    if (!path_rule.row) return;
    std::string& noted = plan_.explanation.rows[*path_rule.row].mechanism;
    if (takes_effect || noted.empty()) noted = std::move(mechanism);
    if (takes_effect) plan_.explanation.rows[*path_rule.row].paths.push_back(path_rule.mount.path);
  }

  // corral's own rules are shown only where they matter.
  void needless(const PathRule& path_rule, std::string why) {
    if (path_rule.origin.layer != policy::Origin::Layer::Default)
      note(path_rule, std::move(why), false);
  }

  void overruled(const PathRule& loser, const PathRule& winner) {
    needless(loser, "overridden by " + winner.origin.text());
  }

  // The longer path wins, except in these cases.
  bool gives_way(const PathRule& path_rule) {
    const Mount& mount = path_rule.mount;
    const PathRule* around = ground().decided_by;
    if (around == nullptr || mount.is_cover() || mount.kind == Mount::Kind::Link) return false;
    if (ground().own != nullptr && (mount.writable || ground().kind == Ground::Kind::Hidden)) {
      if (path_rule.strength == Strength::Named || path_rule.strength == Strength::Project) {
        refuse_own(path_rule, *ground().own);
      }
      return true;
    }
    if (mount.kind == Mount::Kind::Text) return !shows_host_tree(mount.path);
    if (mount.kind != Mount::Kind::Host || path_rule.strength == Strength::Named) return false;
    const auto is_denied = [](const Ground& outer) {
      return outer.decided_by != nullptr && outer.decided_by->mount.kind == Mount::Kind::Hide;
    };
    const bool yields =
        (path_rule.strength == Strength::Toolchain && std::ranges::any_of(grounds_, is_denied)) ||
        around->strength == Strength::GlobDeny ||
        (around->strength == Strength::Guard && path_rule.strength != Strength::Project) ||
        (path_rule.strength == Strength::Toolchain && around->strength >= Strength::Project &&
         ground().kind != Ground::Kind::Private);
    if (yields) overruled(path_rule, *around);
    return yields;
  }

  [[noreturn]] static void refuse_own(const PathRule& path_rule, const PathRule& own) {
    throw Error(fmt::format("{}: {} cannot be granted: {} is corral's own", path_rule.origin.text(),
                            path_rule.mount.path, own.mount.path),
                {{"fix", "leave this rule out, or work on a copy elsewhere"}});
  }

  void settle_visibility(PathRule& path_rule, PathRule* frozen) {
    if (path_rule.mount.kind == Mount::Kind::Hide) {
      if (frozen != nullptr) overruled(*frozen, path_rule);
      if (!hide(path_rule) && frozen != nullptr) freeze(*frozen);
      return;
    }
    // Such a grant gets no mount, and so leaves the layer writable.
    if (frozen != nullptr && is_shown_by_layer(path_rule)) return freeze(*frozen);
    // A guard protects the host's files, and a private folder holds none.
    const bool is_idle_guard = frozen != nullptr && frozen->strength == PathRule::Strength::Guard &&
                               path_rule.mount.kind != Mount::Kind::Host;
    if (is_idle_guard || (frozen != nullptr && precedence(*frozen) < precedence(path_rule))) {
      overruled(*frozen, path_rule);
      frozen = nullptr;
    }
    if (frozen != nullptr && path_rule.mount.writable) {
      if (frozen->strength == PathRule::Strength::Own &&
          path_rule.strength == PathRule::Strength::Named) {
        refuse_own(path_rule, *frozen);
      }
      overruled(path_rule, *frozen);
      path_rule.mount.writable = false;
      path_rule.row = frozen->row;
    } else if (frozen != nullptr) {
      needless(*frozen, "read-only already");
    }
    grant(path_rule);
    if (frozen != nullptr && frozen->strength == PathRule::Strength::Own)
      grounds_.back().own = frozen;
  }

  [[nodiscard]] std::string with_landlock(std::string mechanism) const {
    return plan_.launch.locks.landlock_abi > 0 ? std::move(mechanism) + ", Landlock" : mechanism;
  }

  void grant(PathRule& path_rule) {
    Mount& mount = path_rule.mount;
    if (mount.kind != Mount::Kind::Host) {
      note(path_rule, with_landlock(describe_private(mount.kind)));
      const bool from_host = mount.kind == Mount::Kind::Processes;
      const Ground::Kind own = mount.kind == Mount::Kind::Installable ? Ground::Kind::Installable
                                                                      : Ground::Kind::Private;
      place(path_rule, from_host ? Ground::Kind::Host : own);
    } else if (is_shown_by_layer(path_rule)) {
      needless(path_rule, "within the layer on " + ground().mount_path);
    } else if (!mount.writable && (on_writable_host() || is_system_in_layer(mount))) {
      mount.kind = Mount::Kind::Freeze;
      freeze(path_rule);
    } else if (ground().kind == Ground::Kind::Host && ground().writable == mount.writable &&
               !is_staged_top(plan_.launch, mount.path) &&
               !(mount.map_owner && plan_.launch.identity.mode == Identity::Mode::Mapped &&
                 ground().decided_by->strength <= PathRule::Strength::Toolchain)) {
      needless(path_rule, "within the mount of " + ground().mount_path);
      Ground same = ground();
      same.path = mount.path;
      same.decided_by = &path_rule;
      grounds_.push_back(std::move(same));
    } else {
      note(path_rule, with_landlock(mount.writable ? "mount" : "read-only mount"));
      place(path_rule, Ground::Kind::Host);
    }
  }

  static std::string describe_private(Mount::Kind kind) {
    switch (kind) {
      case Mount::Kind::Home:
        return "mount of this project's own home";
      case Mount::Kind::Temporary:
        return "capped tmpfs";
      case Mount::Kind::Installable:
        return "overlay: changes never reach the host";
      case Mount::Kind::Text:
        return "generated file";
      case Mount::Kind::Processes:
        return "pid namespace";
      default:
        return "mount";
    }
  }

  bool hide(const PathRule& path_rule) {
    const Mount& mount = path_rule.mount;
    // Outside the grants a cover only turns "no such file" into "permission denied".
    const bool courtesy = path_rule.strength == PathRule::Strength::Named &&
                          mount.shape != FileKind::Missing && mount.path != "/" &&
                          ground().kind != Ground::Kind::Hidden;
    if (ground().kind != Ground::Kind::Host && ground().kind != Ground::Kind::Installable &&
        !courtesy) {
      needless(path_rule, "not in the sandbox at all");
      if (mount.path != "/") narrow_without_mount(path_rule);
      return false;
    }
    note(path_rule,
         mount.shape == FileKind::Missing ? "covered when it appears" : "covering mount");
    place(path_rule, Ground::Kind::Hidden);
    return true;
  }

  // Grants further down must still give way to it.
  void narrow_without_mount(const PathRule& path_rule) {
    Ground same = ground();
    same.path = path_rule.mount.path;
    same.decided_by = &path_rule;
    if (path_rule.strength == PathRule::Strength::Own) same.own = &path_rule;
    if (path_rule.mount.kind == Mount::Kind::Hide && ground().kind != Ground::Kind::Absent) {
      same.kind = Ground::Kind::Hidden;
    }
    grounds_.push_back(std::move(same));
  }

  void freeze(const PathRule& path_rule) {
    const Mount& mount = path_rule.mount;
    const bool named = path_rule.strength == PathRule::Strength::Named;
    const bool in_layer =
        ground().kind == Ground::Kind::Installable && mount.shape != FileKind::Missing;
    if (!on_writable_host() && !((named || in_layer) && ground().writable)) {
      needless(path_rule, "not writable in the sandbox anyway");
      if (path_rule.strength == PathRule::Strength::Own) narrow_without_mount(path_rule);
      return;
    }
    const bool missing = mount.shape == FileKind::Missing;
    if (missing && named && on_writable_host() && plan_.platform == host::Platform::Linux) {
      const bool is_staged = note_staged_guard({.where = {mount.path}}, plan_);
      if (!is_staged) plan_.workspace.guard.forbidden.push_back(mount.path);
      plan_.explanation.notices.push_back(
          {fmt::format("{}: {} does not exist, so it cannot be made read-only; if the command "
                       "creates it, it is held",
                       path_rule.origin.text(), abbreviate(mount.path, plan_.locations.home)),
           true});
    }
    note(path_rule, missing && named ? "read-only once it exists" : "read-only mount");
    place(path_rule, ground().kind);
  }

  void place(const PathRule& path_rule, Ground::Kind kind) {
    if (on_writable_host()) pin_folders_around(path_rule);
    if (on_writable_host() && path_rule.mount.is_cover() && is_promised(path_rule))
      forbid_mounts(path_rule.mount.path, path_rule.origin, plan_);
    // A command could fill a folder and rename it into place before a cover is on it.
    if (on_writable_host() && path_rule.strength == PathRule::Strength::Own &&
        path_rule.mount.shape == FileKind::Missing) {
      plan_.run.own_folders.push_back(path_rule.mount.path);
    }
    plan_.launch.mounts.push_back(path_rule.mount);
    if (plan_.launch.mounts.size() + pins_.size() > kMaxMounts) {
      throw Error(fmt::format("{}: the rules cover more than {} paths", path_rule.origin.text(),
                              kMaxMounts),
                  {{"fix", "deny whole folders rather than each file in them"}});
    }
    const bool own = path_rule.strength == PathRule::Strength::Own && path_rule.mount.is_cover();
    grounds_.push_back({path_rule.mount.path, kind, path_rule.mount.writable, path_rule.mount.path,
                        &path_rule, own ? &path_rule : ground().own});
  }

  // A mount moves with a renamed folder, so a later run, or the host, would find something else
  // under its name. A folder that is itself a mount cannot be renamed.
  void pin_folders_around(const PathRule& path_rule) {
    std::string_view folder = parent_of(path_rule.mount.path);
    if (!path_rule.movable_under.empty() && is_within(folder, path_rule.movable_under)) {
      folder = path_rule.movable_under;
    }
    for (; folder.size() > ground().mount_path.size(); folder = parent_of(folder)) {
      pins_.emplace(folder);
    }
  }

  Plan& plan_;
  std::vector<Ground> grounds_{1};
  std::set<std::string> pins_;
};

}  // namespace

void forbid_mounts(const std::string& path, const policy::Origin& rule, Plan& plan) {
  const auto holds_it = [&](const StagedFolder& staged) { return is_within(path, staged.path); };
  if (!plan.launch.locks.may_mount || std::ranges::any_of(plan.launch.staged, holds_it)) return;
  plan.launch.locks.may_mount = false;
  plan.explanation.notices.push_back({fmt::format(
      "--nested permits no mounts in this run, as they could undo the rule on {} ({}). "
      "Browsers need none; for bubblewrap, add --review or drop the rule",
      abbreviate(path, plan.locations.home), rule.text())});
}

void settle_path_rules(std::vector<PathRule> path_rules, Plan& plan) {
  std::ranges::stable_sort(
      path_rules, path_order,
      [](const PathRule& path_rule) -> const auto& { return path_rule.mount.path; });
  Settlement settlement(plan);
  for (auto first = path_rules.begin(); first != path_rules.end();) {
    const auto last = std::find_if(first, path_rules.end(), [&](const PathRule& path_rule) {
      return path_rule.mount.path != first->mount.path;
    });
    settlement.settle({first, last});
    first = last;
  }
  settlement.add_pins();
  std::erase_if(plan.explanation.rows, [](const Row& row) {
    return row.mechanism.empty() && row.origin.layer == policy::Origin::Layer::Default;
  });
  for (Row& row : plan.explanation.rows) {
    if (row.mechanism.empty()) row.mechanism = "nothing matches";
  }
}

}  // namespace corral::plan
