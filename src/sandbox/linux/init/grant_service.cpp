#include "sandbox/linux/init/grant_service.h"

#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdio>

#include "base/files.h"
#include "base/path.h"
#include "base/report.h"
#include "sandbox/linux/init/root/mount_api.h"
#include "sandbox/private_folder.h"

namespace corral::sandbox {
namespace {

constexpr const char* kBuildingSites = "/dev/.corral/grants";  // of mode 0

std::string from_top(std::string_view path) {
  return std::string(relative_to(path, "/"));
}

Fd open_within(int folder, std::string_view path, int flags = 0) {
  Fd file = open_no_links(folder, from_top(path), O_PATH | flags);
  if (!file) throw_errno("open", path);
  return file;
}

std::size_t index_of(const plan::GrantSpec& grant, const std::string& path) {
  return static_cast<std::size_t>(plan::mount_at(grant.tree.mounts, path) -
                                  grant.tree.mounts.data());
}

Fd open_root() {
  return Fd(check(open("/", O_PATH | O_CLOEXEC), "open /"));
}

// The root's own folders, without the mounts on them, and writable through this descriptor alone.
Fd open_root_to_write() {
  Fd tree(check(open_tree(AT_FDCWD, "/", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC), "mount /"));
  mount_attr change{.attr_clr = MOUNT_ATTR_RDONLY};
  check(mount_setattr(tree.get(), "", AT_EMPTY_PATH, &change, sizeof change), "mount /");
  return tree;
}

void make_building_site(const Fd& top, const std::string& site) {
  if (mkdirat(top.get(), from_top(kBuildingSites).c_str(), 0) < 0 && errno != EEXIST)
    throw_errno("create", kBuildingSites);
  check(mkdirat(top.get(), from_top(site).c_str(), 0), "create", site);
}

void make_sites(const plan::GrantSpec& grant, const Fd& top) {
  if (!grant.spare_at.empty() && !has_entry(grant.spare_at)) {
    check(renameat(top.get(), spare_folder(grant.spare).c_str(), top.get(),
                   from_top(grant.spare_at).c_str()),
          "create", grant.spare_at);
  }
  for (const auto& [mount, around] : grant.sites) {
    const Fd folder =
        around.empty() ? duplicate(top.get()) : open_within(open_root().get(), around);
    const std::string_view place = relative_to(mount.path, around.empty() ? "/" : around);
    if (mount.kind == plan::Mount::Kind::Link) {
      make_private_link(folder.get(), place, mount.source);
    } else if (mount.shape == FileKind::Folder) {
      make_private_folder(folder.get(), place);
    } else {
      make_private_file(folder.get(), place);
    }
  }
}

void freeze_for_guard(const Root& root, const std::string& path) {
  const Fd target = open_no_links(root.top(), from_top(path), O_PATH);
  if (!target) return;  // the host has just removed it, and the guard will find that too
  const Fd tree = clone_tree(target.get(), "", path);
  restrict_tree(tree.get(), MOUNT_ATTR_RDONLY, path);
  if (!attach(tree.get(), target.get())) throw_errno("cover", path);
}

void change_root(int folder) {
  check(fchdir(folder), "change the root");
  check(chroot("."), "change the root");
}

std::vector<Fd> open_kept(const plan::GrantSpec& grant, const Root& root) {
  std::vector<Fd> mounts;
  for (const std::string& path : grant.kept) {
    const bool is_folder = grant.tree.mounts[index_of(grant, path)].shape == FileKind::Folder;
    open_within(root.top(), path, is_folder ? O_DIRECTORY : 0);
    mounts.push_back(open_within(open_root().get(), path));
    if (!mount_id(mounts.back().get())) throw Error("the command has moved " + path);
  }
  return mounts;
}

}  // namespace

// The search for special files goes by paths, and by /proc, so it runs with the new tree as root.
void GrantService::build(Grant& grant, Fd source, const std::string& site) {
  plan::GrantSpec& spec = grant.description.spec;
  plan::put_mount(spec.tree, {plan::Mount::Kind::Processes, "/proc"});
  std::vector<Fd> sources(spec.tree.mounts.size());
  sources[index_of(spec, spec.path)] = std::move(source);
  sources[index_of(spec, "/proc")] = clone_tree(AT_FDCWD, "/proc", "/proc");
  Root& root = grant.root.emplace(spec.tree, std::move(sources), site);
  if (spec.tree.mounts.size() > 2)
    grant.covers.emplace(root, spec.tree.mounts.size(), loop_, false);
  for (const std::string& path : spec.frozen) freeze_for_guard(root, path);
  make_closed_pipe();
  const Fd own_root = open_root();
  change_root(root.top());
  try {
    grant.special_files.emplace(spec.tree, loop_);
  } catch (const Error&) {
    change_root(own_root.get());
    throw;
  }
  change_root(own_root.get());
}

void GrantService::serve(InitMessage request) {
  Grant& grant = grants_.emplace_back();
  const plan::GrantSpec& spec = grant.description.spec;
  const std::string site = join_path(kBuildingSites, std::to_string(++requests_));
  std::vector<Fd> kept;
  try {
    grant.description = decode_grant(read_all(request.fds.at(0).get(), INT_MAX).value_or(""));
    const Fd top = open_root_to_write();
    make_building_site(top, site);
    build(grant, std::move(request.fds.at(1)), site);
    kept = open_kept(spec, *grant.root);
    make_sites(spec, top);
    const Fd target = open_within(open_root().get(), spec.path);
    if (!attach(grant.root->mounted(index_of(spec, spec.path)), target.get()))
      throw_errno("mount", spec.path);
  } catch (const Error& failure) {
    grants_.pop_back();
    umount2(site.c_str(), MNT_DETACH);
    return send_failure(supervisor_, failure);
  }
  for (std::size_t at = 0; at < kept.size(); ++at)
    grant.root->move_onto(index_of(spec, spec.kept[at]), std::move(kept[at]));
  if (request.fds.size() > 2) grant.late_covers = Channel(std::move(request.fds[2]));
  grant.late_server.emplace(grant.late_covers, *grant.root, loop_);
  limiter_.watch_more(grant.description.places);
  const std::optional<Error> note = grant.special_files->note_of_frozen();
  write_all(supervisor_.fd(),
            static_cast<char>(InitMessage::Kind::Grant) + std::string(note ? note->what() : ""));
}

}  // namespace corral::sandbox
