#include "plan/mounts.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <span>
#include <tuple>

#include "base/error.h"
#include "base/path.h"

namespace corral {
namespace {

using Strength = Claim::Strength;

// The kernel allows 100,000 mounts in a namespace by default, the host's own included.
constexpr std::size_t kMaxMounts = 90'000;

// What the claims settled so far make of the paths under `path`.
struct Ground {
  enum class Kind { Absent, Host, Installable, Private, Hidden };

  std::string path = "/";
  Kind kind = Kind::Absent;
  bool writable = false;
  std::string mount_path = "/";
  const Claim* decided_by = nullptr;
  const Claim* own = nullptr;  // the claim on corral's files that it lies within
};

auto precedence(const Claim& claim) {
  const int strictness = claim.mount.kind == Mount::Kind::Hide ? 2 : int{!claim.mount.writable};
  return std::tuple(claim.strength, claim.origin.rank, strictness);
}

// The claims on one path, by what they are about.
struct Contest {
  Claim* sight = nullptr;   // what is seen there, if anything
  Claim* freeze = nullptr;  // only ever takes writing away
  Claim* link = nullptr;
  Claim* pin = nullptr;

  Claim*& place_of(const Claim& claim) {
    switch (claim.mount.kind) {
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

  void settle(std::span<Claim> claims) {
    const std::string& path = claims.front().mount.path;
    while (!is_within(path, grounds_.back().path)) grounds_.pop_back();
    Contest contest;
    for (Claim& claim : claims) {
      if (gives_way(claim)) continue;
      Claim*& best = contest.place_of(claim);
      Claim* loser = &claim;
      if (best == nullptr || precedence(claim) > precedence(*best)) std::swap(best, loser);
      if (loser != nullptr) overruled(*loser, *best);
    }
    if (contest.sight != nullptr) {
      settle_sight(*contest.sight, contest.freeze);
      // A grant within another has no mount of its own.
      const bool is_loose = on_writable_host() && ground().mount_path != path;
      if (contest.pin != nullptr && is_loose) place(*contest.pin, ground().kind);
    } else if (contest.freeze != nullptr) {
      freeze(*contest.freeze);
    } else if (contest.pin != nullptr && on_writable_host()) {
      place(*contest.pin, ground().kind);
    } else if (contest.link != nullptr && !shows_host_tree(path)) {
      plan_.mounts.push_back(contest.link->mount);
    }
  }

  void add_pins() {
    for (const std::string& path : pins_) {
      plan_.mounts.push_back({Mount::Kind::Pin, path, FileKind::Folder, true});
    }
    std::ranges::stable_sort(plan_.mounts, path_order, &Mount::path);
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

  [[nodiscard]] bool on_writable_host() const {
    return ground().kind == Ground::Kind::Host && ground().writable;
  }

  // Of a glob's many matches, one that takes effect speaks for the rule.
  void note(const Claim& claim, std::string mechanism, bool takes_effect = true) {
    if (!claim.row) return;
    std::string& noted = plan_.rows[*claim.row].mechanism;
    if (takes_effect || noted.empty()) noted = std::move(mechanism);
    if (takes_effect) plan_.rows[*claim.row].paths.push_back(claim.mount.path);
  }

  // corral's own rules are shown only where they matter.
  void needless(const Claim& claim, std::string why) {
    if (claim.origin.layer != Origin::Layer::Default) note(claim, std::move(why), false);
  }

  void overruled(const Claim& loser, const Claim& winner) {
    needless(loser, "overridden by " + winner.origin.text());
  }

  // The longer path wins, except in these cases.
  bool gives_way(const Claim& claim) {
    const Mount& mount = claim.mount;
    const Claim* around = ground().decided_by;
    if (around == nullptr || mount.is_cover() || mount.kind == Mount::Kind::Link) return false;
    if (ground().own != nullptr && (mount.writable || ground().kind == Ground::Kind::Hidden)) {
      if (claim.strength == Strength::Named || claim.strength == Strength::Project) {
        refuse_own(claim, *ground().own);
      }
      return true;
    }
    if (mount.kind == Mount::Kind::Text) return !shows_host_tree(mount.path);
    if (mount.kind != Mount::Kind::Host || claim.strength == Strength::Named) return false;
    const auto is_denied = [](const Ground& outer) {
      return outer.decided_by != nullptr && outer.decided_by->mount.kind == Mount::Kind::Hide;
    };
    const bool yields =
        (claim.strength == Strength::Toolchain && std::ranges::any_of(grounds_, is_denied)) ||
        around->strength == Strength::GlobDeny ||
        (around->strength == Strength::Guard && claim.strength != Strength::Project) ||
        (claim.strength == Strength::Toolchain && around->strength >= Strength::Project &&
         ground().kind != Ground::Kind::Private);
    if (yields) overruled(claim, *around);
    return yields;
  }

  [[noreturn]] static void refuse_own(const Claim& claim, const Claim& own) {
    throw Error(fmt::format("{}: {} cannot be granted: {} is corral's own", claim.origin.text(),
                            claim.mount.path, own.mount.path),
                {{"fix", "leave this rule out, or work on a copy elsewhere"}});
  }

  void settle_sight(Claim& claim, Claim* frozen) {
    if (claim.mount.kind == Mount::Kind::Hide) {
      if (frozen != nullptr) overruled(*frozen, claim);
      if (!hide(claim) && frozen != nullptr) freeze(*frozen);
      return;
    }
    // A guard protects the host's files, and a private folder holds none.
    const bool is_idle_guard = frozen != nullptr && frozen->strength == Claim::Strength::Guard &&
                               claim.mount.kind != Mount::Kind::Host;
    if (is_idle_guard || (frozen != nullptr && precedence(*frozen) < precedence(claim))) {
      overruled(*frozen, claim);
      frozen = nullptr;
    }
    if (frozen != nullptr && claim.mount.writable) {
      if (frozen->strength == Claim::Strength::Own && claim.strength == Claim::Strength::Named) {
        refuse_own(claim, *frozen);
      }
      overruled(claim, *frozen);
      claim.mount.writable = false;
      claim.row = frozen->row;
    } else if (frozen != nullptr) {
      needless(*frozen, "read-only already");
    }
    grant(claim);
    if (frozen != nullptr && frozen->strength == Claim::Strength::Own) grounds_.back().own = frozen;
  }

  [[nodiscard]] std::string with_landlock(std::string mechanism) const {
    return plan_.locks.landlock_abi > 0 ? std::move(mechanism) + ", Landlock" : mechanism;
  }

  void grant(Claim& claim) {
    Mount& mount = claim.mount;
    if (mount.kind != Mount::Kind::Host) {
      note(claim, with_landlock(describe_private(mount.kind)));
      const bool from_host = mount.kind == Mount::Kind::Processes;
      const Ground::Kind own = mount.kind == Mount::Kind::Installable ? Ground::Kind::Installable
                                                                      : Ground::Kind::Private;
      place(claim, from_host ? Ground::Kind::Host : own);
    } else if (ground().kind == Ground::Kind::Installable && shows_host_tree(mount.path) &&
               claim.strength <= Strength::Toolchain && !mount.writable) {
      needless(claim, "within the layer on " + ground().mount_path);
    } else if (!mount.writable && (on_writable_host() || is_system_in_layer(mount))) {
      mount.kind = Mount::Kind::Freeze;
      freeze(claim);
    } else if (ground().kind == Ground::Kind::Host && ground().writable == mount.writable &&
               !is_staged_top(plan_, mount.path) &&
               !(mount.map_owner && plan_.identity.mode == Identity::Mode::Mapped &&
                 ground().decided_by->strength <= Claim::Strength::Toolchain)) {
      needless(claim, "within the mount of " + ground().mount_path);
      Ground same = ground();
      same.path = mount.path;
      same.decided_by = &claim;
      grounds_.push_back(std::move(same));
    } else {
      note(claim, with_landlock(mount.writable ? "mount" : "read-only mount"));
      place(claim, Ground::Kind::Host);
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

  bool hide(const Claim& claim) {
    const Mount& mount = claim.mount;
    // Outside the grants a cover only turns "no such file" into "permission denied".
    const bool courtesy = claim.strength == Claim::Strength::Named &&
                          mount.shape != FileKind::Missing && mount.path != "/" &&
                          ground().kind != Ground::Kind::Hidden;
    if (ground().kind != Ground::Kind::Host && ground().kind != Ground::Kind::Installable &&
        !courtesy) {
      needless(claim, "not in the sandbox at all");
      if (mount.path != "/") narrow_without_mount(claim);
      return false;
    }
    note(claim, mount.shape == FileKind::Missing ? "covered when it appears" : "covering mount");
    place(claim, Ground::Kind::Hidden);
    return true;
  }

  // Grants further down must still give way to it.
  void narrow_without_mount(const Claim& claim) {
    Ground same = ground();
    same.path = claim.mount.path;
    same.decided_by = &claim;
    if (claim.strength == Claim::Strength::Own) same.own = &claim;
    if (claim.mount.kind == Mount::Kind::Hide && ground().kind != Ground::Kind::Absent) {
      same.kind = Ground::Kind::Hidden;
    }
    grounds_.push_back(std::move(same));
  }

  void freeze(const Claim& claim) {
    const Mount& mount = claim.mount;
    const bool named = claim.strength == Claim::Strength::Named;
    const bool in_layer =
        ground().kind == Ground::Kind::Installable && mount.shape != FileKind::Missing;
    if (!on_writable_host() && !((named || in_layer) && ground().writable)) {
      needless(claim, "not writable in the sandbox anyway");
      if (claim.strength == Claim::Strength::Own) narrow_without_mount(claim);
      return;
    }
    const bool missing = mount.shape == FileKind::Missing;
    if (missing && named && on_writable_host() && plan_.platform == Platform::Linux) {
      const bool is_staged = note_staged_guard({.where = {mount.path}}, plan_);
      if (!is_staged) plan_.guard.forbidden.push_back(mount.path);
      plan_.notices.push_back(
          {fmt::format("{}: {} does not exist, so it cannot be made read-only; if the command "
                       "creates it, it is held",
                       claim.origin.text(), abbreviate(mount.path, plan_.places.home)),
           true});
    }
    note(claim, missing && named ? "read-only once it exists" : "read-only mount");
    place(claim, ground().kind);
  }

  void place(const Claim& claim, Ground::Kind kind) {
    if (on_writable_host()) pin_folders_around(claim);
    // A command could fill a folder and rename it into place before a cover is on it.
    if (on_writable_host() && claim.strength == Claim::Strength::Own &&
        claim.mount.shape == FileKind::Missing) {
      plan_.own_folders.push_back(claim.mount.path);
    }
    plan_.mounts.push_back(claim.mount);
    if (plan_.mounts.size() + pins_.size() > kMaxMounts) {
      throw Error(
          fmt::format("{}: the rules cover more than {} paths", claim.origin.text(), kMaxMounts),
          {{"fix", "deny whole folders rather than each file in them"}});
    }
    const bool own = claim.strength == Claim::Strength::Own && claim.mount.is_cover();
    grounds_.push_back({claim.mount.path, kind, claim.mount.writable, claim.mount.path, &claim,
                        own ? &claim : ground().own});
  }

  // A mount moves with a renamed folder, so a later run, or the host, would find something else
  // under its name. A folder that is itself a mount cannot be renamed.
  void pin_folders_around(const Claim& claim) {
    std::string_view folder = parent_of(claim.mount.path);
    if (!claim.movable_under.empty() && is_within(folder, claim.movable_under)) {
      folder = claim.movable_under;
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

void settle_claims(std::vector<Claim> claims, Plan& plan) {
  std::ranges::stable_sort(
      claims, path_order, [](const Claim& claim) -> const auto& { return claim.mount.path; });
  Settlement settlement(plan);
  for (auto first = claims.begin(); first != claims.end();) {
    const auto last = std::find_if(first, claims.end(), [&](const Claim& claim) {
      return claim.mount.path != first->mount.path;
    });
    settlement.settle({first, last});
    first = last;
  }
  settlement.add_pins();
  std::erase_if(plan.rows, [](const Row& row) {
    return row.mechanism.empty() && row.origin.layer == Origin::Layer::Default;
  });
  for (Row& row : plan.rows) {
    if (row.mechanism.empty()) row.mechanism = "nothing matches";
  }
}

}  // namespace corral
