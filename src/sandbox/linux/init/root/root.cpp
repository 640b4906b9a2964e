#include "sandbox/linux/init/root/root.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/test_switches.h"
#include "plan/grant.h"
#include "sandbox/linux/init/root/mount_api.h"
#include "sandbox/private_folder.h"

namespace corral::sandbox {
namespace {

constexpr unsigned kInert = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;

// A user namespace may mount /proc only with the host's own rule for access times.
unsigned access_times_of_proc() {
  struct statvfs host {};
  if (statvfs("/proc", &host) < 0) return MOUNT_ATTR_RELATIME;
  const unsigned folders = (host.f_flag & ST_NODIRATIME) != 0 ? MOUNT_ATTR_NODIRATIME : 0;
  if ((host.f_flag & ST_NOATIME) != 0) return folders | MOUNT_ATTR_NOATIME;
  return folders |
         ((host.f_flag & ST_RELATIME) != 0 ? MOUNT_ATTR_RELATIME : MOUNT_ATTR_STRICTATIME);
}

bool is_folder(int file) {
  struct stat status {};
  return fstat(file, &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_link(int file) {
  struct stat status {};
  return fstat(file, &status) == 0 && S_ISLNK(status.st_mode);
}

void write_new_file(int folder, const std::string& name, std::string_view text, mode_t mode) {
  const Fd file(openat(folder, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file || !write_all(file.get(), text)) throw_errno("write", name);
}

// Its mount is read-only. A copy that the command makes has this mode, and must be writable.
void write_text_file(int folder, const std::string& name, std::string_view text) {
  write_new_file(folder, name, text, text.starts_with("#!") ? 0755 : 0644);
}

bool is_covered_as(const plan::Mount& mount, int target) {
  struct stat status {};
  if (!mount_id(target) || fstat(target, &status) < 0) return false;
  const bool is_hidden = (status.st_mode & ALLPERMS) == 0 && status.st_size == 0;
  return is_hidden || mount.kind == plan::Mount::Kind::Freeze ||
         (mount.kind == plan::Mount::Kind::Text &&
          read_no_links(AT_FDCWD, mount.path, mount.source.size()) == mount.source);
}

// In place, so that a program that watches the file hears of it. False if the target is another.
bool rewrite_text_file(int folder, const std::string& name, int target, std::string_view text) {
  const Fd file = open_no_links(folder, name, O_WRONLY);
  struct stat source {};
  struct stat shown {};
  return file && fstat(file.get(), &source) == 0 && fstat(target, &shown) == 0 &&
         source.st_dev == shown.st_dev && source.st_ino == shown.st_ino &&
         write_all(file.get(), text) && ftruncate(file.get(), static_cast<off_t>(text.size())) == 0;
}

void attach_or_throw(const Fd& tree, const Fd& target, std::string_view what) {
  if (!target || !attach(tree.get(), target.get())) throw_errno("mount", what);
}

// Makes the link, or a place to mount on, with the folders that lead to it.
void make_in_top(int top, const std::string& path, const plan::Mount& mount) {
  const auto make = [&] {
    if (mount.kind == plan::Mount::Kind::Link)
      return symlinkat(mount.source.c_str(), top, path.c_str());
    return mount.shape == FileKind::Folder ? mkdirat(top, path.c_str(), 0755)
                                           : mknodat(top, path.c_str(), S_IFREG | 0644, 0);
  };
  if (make() == 0) return;
  if (errno != ENOENT || parent_of(path).empty()) throw_errno("create", "/" + path);
  make_in_top(top, std::string(parent_of(path)), {});
  check(make(), "create", "/" + path);
}

}  // namespace

Root::Root(const plan::LaunchSpec& spec, std::vector<Fd> sources, const std::string& site)
    : spec_(spec), nodes_(spec.mounts.size()) {
  const mode_t users_mask = umask(0);
  arrange();
  make_cover_sources(site);
  for (std::size_t index = 0; index < nodes_.size(); ++index) {
    const plan::Mount& mount = spec.mounts[index];
    if (lies_in_top(index)) {
      place_in_top(index, std::move(sources[index]));
    } else {
      place(index, std::move(sources[index]));
    }
    if (mount.path == spec.locations.home && !mount.is_cover() && mounted(index) >= 0) {
      furnish_home(mounted(index), spec);
    }
  }
  // Only now that every mount point is made.
  for (std::size_t index = 0; index < nodes_.size(); ++index) {
    const plan::Mount& mount = spec.mounts[index];
    if (nodes_[index].is_private && nodes_[index].mount && !mount.writable) {
      seal_mount(mounted(index), mount.path);
    }
  }
  close_folders_above_project();
  seal_mount(top(), "/");
  umask(users_mask);
}

// For a project under /tmp. A write to `../x` would succeed there, and be gone with the run.
void Root::close_folders_above_project() const {
  const plan::Mount* around = plan::mount_at(spec_.mounts, parent_of(spec_.locations.project));
  if (around == nullptr || around->kind != plan::Mount::Kind::Temporary ||
      around->path == spec_.locations.home) {
    return;
  }
  const auto named = spec_.command.environment.find("TMPDIR");
  const std::string temporary = named == spec_.command.environment.end() ? "" : named->second;
  for (std::string_view folder = parent_of(spec_.locations.project);
       folder != around->path && !is_within(temporary, folder); folder = parent_of(folder)) {
    const Fd made = open_no_links(mounted(around - spec_.mounts.data()),
                                  std::string(relative_to(folder, around->path)), O_RDONLY);
    if (made) check(fchmod(made.get(), 0555), "close", folder);
  }
}

void Root::arrange() {
  std::optional<std::size_t> around;
  for (std::size_t index = 0; index < nodes_.size(); ++index) {
    const plan::Mount& mount = spec_.mounts[index];
    while (around && !is_within(mount.path, spec_.mounts[*around].path)) {
      around = nodes_[*around].parent;
    }
    Node& node = nodes_[index];
    node.parent = around;
    node.is_private =
        mount.kind == plan::Mount::Kind::Home || mount.kind == plan::Mount::Kind::Temporary ||
        mount.kind == plan::Mount::Kind::Hide || mount.kind == plan::Mount::Kind::Installable ||
        mount.kind == plan::Mount::Kind::Image || (mount.is_cover() && lies_in_private(index));
    around = index;
    for (auto outer = around; outer; outer = nodes_[*outer].parent) nodes_[*outer].end = index + 1;
  }
}

void Root::make_cover_sources(const std::string& site) {
  top_ = new_file_system("tmpfs", {{"mode", "755"}}, kInert);
  attach_or_throw(top_, Fd(open(site.c_str(), O_PATH | O_CLOEXEC)), "the new root");
  const std::string folder(relative_to(parent_of(kLandlockCanary), "/"));
  make_in_top(top(), folder, {});
  cover_sources_.reset(
      check(openat(top(), folder.c_str(), O_RDONLY | O_CLOEXEC), "open the sources of covers"));
  const std::string canary(name_of(kLandlockCanary));
  check(mknodat(cover_sources_.get(), canary.c_str(), S_IFREG | 0444, 0), "create the canary");
  check(mknodat(cover_sources_.get(), "file", S_IFREG, 0), "create a cover");
  check(mkdirat(cover_sources_.get(), "folder", 0), "create a cover");
  for (std::size_t number = 0; number < plan::kSpareFolders; ++number)
    check(mkdirat(top(), spare_folder(number).c_str(), 0755), "create a spare folder");
  temporary_ = new_file_system("tmpfs",
                               {{"mode", "0"},
                                {"size", std::to_string(spec_.limits.temporary_bytes)},
                                {"nr_inodes", std::to_string(spec_.limits.temporary_files)}},
                               kInert);
  const std::string store(name_of(kTemporaryStore));
  check(mkdirat(cover_sources_.get(), store.c_str(), 0755), "create", kTemporaryStore);
  if (!attach(temporary_.get(), cover_sources_.get(), store.c_str())) throw_errno("mount", "/tmp");
  check(fchmod(cover_sources_.get(), 0111), "close the sources of covers");
}

bool Root::lies_in_private(std::size_t index) const {
  const std::optional<std::size_t> parent = nodes_[index].parent;
  return !parent || nodes_[*parent].is_private;
}

Root::Position Root::position(std::size_t index) const {
  const std::optional<std::size_t> parent = nodes_[index].parent;
  const std::string_view around = parent ? std::string_view(spec_.mounts[*parent].path) : "/";
  return {parent ? mounted(*parent) : top(),
          std::string(relative_to(spec_.mounts[index].path, around))};
}

bool Root::can_be_replaced(std::size_t index) const {
  const std::string& path = spec_.mounts[index].path;
  if (!nodes_[index].parent || is_within(path, "/proc") || is_within(path, "/sys")) return false;
  return !lies_in_private(index) || (spec_.mounts[index].is_cover() && !nodes_[index].mount_id);
}

// Empty if nothing is there that the command could reach.
Fd Root::find_target(std::size_t index) const {
  const Position where = position(index);
  if (where.folder < 0) return {};
  Fd target = open_no_links(where.folder, where.path, O_PATH | O_NOFOLLOW);
  if (!target && errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != EACCES) {
    throw_errno("open", spec_.mounts[index].path);
  }
  return target;
}

// It may be root's and closed, and must not be moved aside.
bool Root::is_there_in_overlay(std::size_t index) const {
  const std::optional<std::size_t> parent = nodes_[index].parent;
  if (!parent || spec_.mounts[*parent].kind != plan::Mount::Kind::Installable) return false;
  const Fd target = find_target(index);
  if (!target) return errno == EACCES;
  // The host has no link there, and a frozen one would leave what it leads to writable.
  if (spec_.mounts[index].kind == plan::Mount::Kind::Freeze && is_link(target.get())) return false;
  return is_folder(target.get()) == (spec_.mounts[index].shape == FileKind::Folder);
}

// A link or a mount above it would be its parent, so its path holds only folders made here.
bool Root::lies_in_top(std::size_t index) const {
  const plan::Mount& mount = spec_.mounts[index];
  const bool is_leaf = nodes_[index].end == index + 1;
  return !nodes_[index].parent && !mount.is_cover() &&
         (mount.shape == FileKind::Folder || (is_leaf && mount.shape != FileKind::Missing));
}

// Most mounts lie there, and need none of the care that place() takes.
void Root::place_in_top(std::size_t index, Fd source) {
  const plan::Mount& mount = spec_.mounts[index];
  const std::string path(relative_to(mount.path, "/"));
  make_in_top(top(), path, mount);
  if (mount.kind == plan::Mount::Kind::Link) return;
  Fd tree = source ? std::move(source) : make_tree(index, -1);
  if (!attach(tree.get(), top(), path.c_str())) throw_errno("mount", mount.path);
  nodes_[index].mount = std::move(tree);
}

void Root::place(std::size_t index, Fd source) {
  const plan::Mount& mount = spec_.mounts[index];
  const Position where = position(index);
  const bool may_create = lies_in_private(index) && where.folder >= 0;
  if (mount.kind == plan::Mount::Kind::Link) {
    if (may_create) make_private_link(where.folder, where.path, mount.source);
    return;
  }
  Fd target;
  // A layer may lack what the host has, and the command must not be the one to make it.
  const std::optional<std::size_t> parent = nodes_[index].parent;
  const bool is_in_overlay = parent && spec_.mounts[*parent].kind == plan::Mount::Kind::Installable;
  const bool takes_what_is_there = (mount.kind == plan::Mount::Kind::Freeze && !is_in_overlay) ||
                                   mount.kind == plan::Mount::Kind::Pin ||
                                   mount.shape == FileKind::Missing;
  if (!may_create || (takes_what_is_there && nodes_[index].end == index + 1) ||
      is_there_in_overlay(index)) {
    target = find_target(index);
  } else if (mount.shape == FileKind::Folder || nodes_[index].end > index + 1) {
    target = make_private_folder(where.folder, where.path);
  } else {
    target = make_private_file(where.folder, where.path);
  }
  if (!target && (takes_what_is_there || errno == EACCES) && mount.is_cover()) return;
  // A masked file that is gone, or that a review has removed, is covered if it comes back.
  if (!target && !may_create && mount.kind == plan::Mount::Kind::Text && errno == ENOENT) {
    return write_text_file(cover_sources_.get(), std::to_string(index), mount.source);
  }
  if (!target || !attach_at(index, source ? std::move(source) : make_tree(index, target.get()),
                            target.get())) {
    throw_errno("mount", mount.path);
  }
}

Fd Root::make_source_folder(int store, std::size_t index, mode_t mode) const {
  const std::string name = std::to_string(index);
  check(mkdirat(store, name.c_str(), mode), "create", spec_.mounts[index].path);
  return clone_tree(store, name, spec_.mounts[index].path);
}

Fd Root::make_tree(std::size_t index, int target) {
  const plan::Mount& mount = spec_.mounts[index];
  switch (mount.kind) {
    case plan::Mount::Kind::Temporary:
      return make_source_folder(temporary_.get(), index,
                                mount.path == spec_.locations.home ? 0700 : 01777);
    case plan::Mount::Kind::Processes:
      return new_file_system("proc", {}, kInert | MOUNT_ATTR_NOEXEC | access_times_of_proc());
    case plan::Mount::Kind::Text: {
      const std::string name = std::to_string(index);
      write_text_file(cover_sources_.get(), name, mount.source);
      if (!writable_texts_ && is_within(mount.path, spec_.locations.project))
        writable_texts_ = clone_tree(cover_sources_.get(), "", mount.path);
      Fd tree = clone_tree(cover_sources_.get(), name, mount.path);
      restrict_tree(tree.get(), MOUNT_ATTR_RDONLY, mount.path);
      return tree;
    }
    default:
      // A private folder with mounts under it is sealed last. A hidden one can be passed through.
      if (!nodes_[index].is_private || nodes_[index].end == index + 1) {
        return make_cover(mount.kind, target, mount.path);
      }
      return mount.kind == plan::Mount::Kind::Hide
                 ? make_source_folder(cover_sources_.get(), index, 0111)
                 : clone_tree(target, "", mount.path);
  }
}

Fd Root::make_cover(plan::Mount::Kind kind, int target, const std::string& path) const {
  Fd tree = kind == plan::Mount::Kind::Hide
                ? clone_tree(cover_sources_.get(), is_folder(target) ? "folder" : "file", path)
                : clone_tree(target, "", path);
  if (kind != plan::Mount::Kind::Pin) restrict_tree(tree.get(), MOUNT_ATTR_RDONLY, path);
  return tree;
}

bool Root::attach_at(std::size_t index, Fd tree, int target) {
  if (!attach(tree.get(), target)) return false;
  Node& node = nodes_[index];
  node.mount_id = mount_id(tree.get());
  // A glob may make more covers than there can be descriptors.
  if (!spec_.mounts[index].is_cover() || node.end > index + 1) node.mount = std::move(tree);
  return true;
}

void Root::restore(std::size_t index) {
  const plan::Mount& mount = spec_.mounts[index];
  Node& node = nodes_[index];
  if (mount.kind == plan::Mount::Kind::Link) return;
  const Fd target = find_target(index);
  if (!target || (node.mount_id && mount_id(target.get()) == node.mount_id)) return;
  try {
    Fd tree;
    if (mount.kind == plan::Mount::Kind::Text && !is_folder(target.get())) {
      tree = clone_tree(cover_sources_.get(), std::to_string(index), mount.path);
    } else if (mount.is_cover()) {
      tree = make_cover(mount.kind, target.get(), mount.path);
    } else {
      // What was mounted from the host is out of reach now, so this errs on the strict side.
      tree = make_cover(node.is_private ? plan::Mount::Kind::Hide : plan::Mount::Kind::Freeze,
                        target.get(), mount.path);
    }
    if (!attach_at(index, std::move(tree), target.get())) throw_errno("cover", mount.path);
  } catch (const SystemError& error) {
    // If it was replaced again meanwhile, another event is on its way.
    if (error.code() != ENOENT) throw;
  }
}

// The folder of cover sources is read-only by now. The command may have filled the other store, and
// then gets no text.
Fd Root::make_late_text(const plan::Mount& mount, int target) {
  const std::string name = late_names_[mount.path] = "late-" + std::to_string(++late_texts_);
  try {
    write_text_file(temporary_.get(), name, mount.source);
  } catch (const SystemError&) {
    return make_cover(plan::Mount::Kind::Hide, target, mount.path);
  }
  Fd tree = clone_tree(temporary_.get(), name, mount.path);
  restrict_tree(tree.get(), MOUNT_ATTR_RDONLY, mount.path);
  return tree;
}

bool Root::cover_late(const plan::Mount& mount) {
  const Fd target = open_no_links(AT_FDCWD, mount.path, O_PATH);
  if (!target || is_folder(target.get())) return false;
  if (is_covered_as(mount, target.get())) return true;
  const plan::Mount* planned = plan::mount_at(spec_.mounts, mount.path);
  const bool is_planned = planned != nullptr && planned->path == mount.path;
  const std::size_t index = is_planned ? planned - spec_.mounts.data() : 0;
  if (mount.kind == plan::Mount::Kind::Text &&
      (rewrite_text_file(writable_texts_.get(), std::to_string(index), target.get(),
                         mount.source) ||
       rewrite_text_file(temporary_.get(), late_names_[mount.path], target.get(), mount.source))) {
    return true;
  }
  try {
    Fd tree = mount.kind == plan::Mount::Kind::Text
                  ? make_late_text(mount, target.get())
                  : make_cover(mount.kind, target.get(), mount.path);
    const bool is_attached = is_planned ? attach_at(index, std::move(tree), target.get())
                                        : attach(tree.get(), target.get());
    if (!is_attached) throw_errno("cover", mount.path);
  } catch (const SystemError& error) {
    if (error.code() != ENOENT) throw;
    return false;
  }
  return true;
}

void Root::move_onto(std::size_t index, Fd mount) {
  if (!attach_at(index, std::move(mount), find_target(index).get()))
    throw_errno("move", spec_.mounts[index].path);
}

void Root::enter() const {
  if (is_dropped("mounts")) {
    // The host's tree stays, with only the kernel's folders from the new one.
    for (const char* name : {"proc", "dev"}) {
      attach_or_throw(clone_tree(top(), name, name), Fd(open(join_path("/", name).c_str(), O_PATH)),
                      name);
    }
    return;
  }
  check(fchdir(top()), "enter the new root");
  check(syscall(SYS_pivot_root, ".", "."), "pivot to the new root");
  check(umount2(".", MNT_DETACH), "let go of the host's root");
  check(chdir("/"), "enter the new root");
  const Fd above(check(open("/..", O_PATH | O_CLOEXEC), "look above the new root"));
  errno = 0;
  if (const auto own = mount_id(top()); !own || mount_id(above.get()) != own) {
    if (errno != 0) throw_errno("examine the new root");
    throw Error("the host's root is still reachable after leaving it");
  }
}

}  // namespace corral::sandbox
