#include "sandbox/linux/launcher/sudo/overlay_store.h"

#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/report.h"
#include "record/installs.h"
#include "sandbox/private_folder.h"

namespace corral::sandbox {
namespace {

constexpr const char* kStampFile = "host-packages";

// The overlays hold a system's files, whose modes must not follow the user's umask.
class UsualMask {
 public:
  UsualMask() : users_(umask(022)) {}
  UsualMask(const UsualMask&) = delete;
  UsualMask& operator=(const UsualMask&) = delete;
  ~UsualMask() { umask(users_); }

 private:
  mode_t users_;
};

Fd open_overlay(int folder, const std::string& name) {
  return open_no_links(folder, name, O_RDONLY | O_DIRECTORY);
}

// Folders alone may be just the parts of a split one.
bool holds_a_file(const Fd& folder, int depth = 8) {
  return std::ranges::any_of(entries_of(folder.get()), [&](const FolderEntry& entry) {
    return entry.kind != FolderEntry::Kind::Folder || depth == 0 ||
           holds_a_file(open_overlay(folder.get(), entry.name), depth - 1);
  });
}

bool has_installs(int installs) {
  return holds_a_file(open_overlay(installs, "upper/usr")) ||
         open_no_links(installs, "upper/var/lib/dpkg/status", O_PATH);
}

// The installs hide the host's newer files, and their dpkg does not know of the host's changes.
void notice_host_upgrade(int installs) {
  const std::string now = host_packages_stamp();
  const auto then = read_file(kStampFile, now.size(), installs);
  if (then == now) return;
  if (!then || !has_installs(installs)) return replace_file(installs, kStampFile, now);
  report(
      Error("the host's packages have changed beneath this project's installs, which may now "
            "hide newer files or lack what they need",
            {{"to start again from the host's", "corral clean --installs"}}));
}

}  // namespace

OverlayStore::OverlayStore(const plan::LaunchSpec& spec)
    : spec_(spec), sudo_(spec.sudo.value()), shared_(make_folders(sudo_.shared_folder)) {
  const UsualMask mask;
  const Fd turn = open_overlay(shared_.get(), "");
  wait_for_lock(turn.get(), LOCK_EX, sudo_.shared_folder);
  if (!take_installs()) take_scratch();
  take_underlay(spec.image ? kImageSettings : kSettings);
  if (!spec.image) take_underlay(kSkeleton);
  const Fd changes = make_folders(paths_.changes);
  remove_tree(changes.get(), "work");
  for (const char* name : {"upper", "work"}) {
    const Fd tree = make_private_folder(changes.get(), name);
    make_tops(tree.get());
    for (const plan::Mount& mount : spec_.mounts) {
      if (mount.kind == plan::Mount::Kind::Installable) make_private_folder(tree.get(), mount.path);
    }
  }
  // A run on an image holds none of the host's trees, which are slow to make again.
  if (!spec.image) record::remove_unlocked_folders(shared_.get());
}

OverlayStore::~OverlayStore() {
  try {
    if (!scratch_.empty()) remove_tree(shared_.get(), scratch_);
  } catch (const Error& error) {
    report(fmt::format("this run's installs stay until the next launch: {}", error.what()));
  }
}

// True if this run's changes go there. Two overlays must not write to one folder.
bool OverlayStore::take_installs() {
  if (sudo_.installs == plan::SudoSpec::Installs::Unseen) return false;
  Fd installs = make_folders(sudo_.installs_folder);
  if (!spec_.image) notice_host_upgrade(installs.get());
  make_tops(make_private_folder(installs.get(), "upper").get());
  const bool keeps = sudo_.installs == plan::SudoSpec::Installs::Kept;
  if (keeps && flock(installs.get(), LOCK_EX | LOCK_NB) == 0) {
    // Those of a review lie on the project's, or on a snapshot's.
    if (const std::optional<std::string> base = read_link("base", installs.get())) {
      make_tops(make_folders(*base).get());
      paths_.lower.push_back(*base);
    }
    locks_.push_back(std::move(installs));
    paths_.changes = sudo_.installs_folder;
    return true;
  }
  if (keeps) report("another run has this project's installs, so what this one adds goes with it");
  paths_.lower.push_back(join_path(sudo_.installs_folder, "upper"));
  return false;
}

void OverlayStore::take_scratch() {
  paths_.changes = join_path(sudo_.shared_folder, "scratch-XXXXXX");
  if (mkdtemp(paths_.changes.data()) == nullptr) throw_errno("create", paths_.changes);
  scratch_ = name_of(paths_.changes);
  locks_.push_back(open_overlay(shared_.get(), scratch_));
  check(flock(locks_.back().get(), LOCK_SH), "lock", paths_.changes);
}

void OverlayStore::take_underlay(const Underlay& underlay) {
  const std::string name = underlay.name(spec_);
  Fd folder = open_overlay(shared_.get(), name);
  if (!folder) {
    remove_tree(shared_.get(), "draft");
    folder = make_private_folder(shared_.get(), "draft");
    underlay.fill(spec_, folder.get());
    check(renameat(shared_.get(), "draft", shared_.get(), name.c_str()), "create", name);
  }
  make_tops(folder.get());
  check(flock(folder.get(), LOCK_SH), "lock", name);
  locks_.push_back(std::move(folder));
  paths_.lower.push_back(join_path(sudo_.shared_folder, name));
}

void OverlayStore::make_tops(int folder) const {
  for (const plan::Mount& mount : spec_.mounts) {
    if (mount.kind != plan::Mount::Kind::Installable || parent_of(mount.path) != "/") continue;
    const char* name = mount.path.c_str() + 1;
    // An earlier command may have closed it. It cannot replace it: that is the top of a mount.
    if (mkdirat(folder, name, 0755) < 0) check(fchmodat(folder, name, 0755, 0), "create", name);
  }
}

}  // namespace corral::sandbox
