#include "workspace/review/apply/steps.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <set>
#include <tuple>

#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/report.h"
#include "workspace/file_system.h"

namespace corral::workspace {
namespace {

void rename_within(int folder, const std::string& from, const std::string& to) {
  check(renameat(folder, from.c_str(), folder, to.c_str()), "replace", to);
}

bool remove_one(int folder, const std::string& name) {
  return unlinkat(folder, name.c_str(), entry_in(folder, name).is_folder() ? AT_REMOVEDIR : 0) == 0;
}

// The user's own, and never the stage's: those of the file that is replaced, or that undo kept.
Fd open_attributes(const JournalStep& step, int folder, bool is_undo) {
  if (step.role != JournalStep::Role::File || !step.after.is_file()) return {};
  constexpr int kFlags = O_RDONLY | O_NONBLOCK | O_NOCTTY;
  if (step.before.is_file()) return open_no_links(folder, last_name(step.path), kFlags);
  return is_undo ? open_no_links(step.source, step.source_path, kFlags) : Fd();
}

void make_fresh(const JournalStep& step, int folder, const std::string& name,
                const Fd& attributes) {
  if (step.content) {
    const Fd file(openat(folder, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file || !write_all(file.get(), *step.content)) throw_errno("write", step.path);
    if (attributes) copy_attributes(attributes.get(), file.get());
  } else {
    copy_entry(step.source, step.source_path, step.after, folder, name, attributes.get());
  }
  const bool has_its_mode =
      !step.content && step.after.is_file() && step.after.mode == step.after.usable_mode();
  if (!step.after.is_link() && !has_its_mode) set_mode(folder, name, step.after.mode);
  if (step.sets_time) set_modified_time(folder, name, step.after.modified);
  // Root's files would lock the project's owner out. Anyone else can keep at most the group.
  if (geteuid() != 0 && !step.before.exists()) return;
  const TreeEntry like = step.after.inode != 0  ? step.after
                         : step.before.exists() ? step.before
                                                : entry_in(folder, "");
  std::ignore = fchownat(folder, name.c_str(), geteuid() == 0 ? like.user : geteuid(), like.group,
                         AT_SYMLINK_NOFOLLOW);
}

}  // namespace

int StepRunner::root(const JournalStep& step) {
  Fd& top = roots_[step.root];
  if (!top) top = open_tree_folder(AT_FDCWD, step.root);
  return top.get();
}

void StepRunner::sync() {
  std::set<dev_t> synced;
  for (const auto& [path, top] : roots_) {
    struct stat status {};
    if (top && (fstat(top.get(), &status) < 0 || synced.insert(status.st_dev).second))
      sync_file_system(top.get());
  }
}

std::string StepRunner::temporary_prefix() const {
  return ".corral-" + journal_.token;
}

StepRunner::Site StepRunner::site_of(std::size_t index) {
  const JournalStep& step = journal_.steps[index];
  const std::string stem = fmt::format("{}-{}", temporary_prefix(), index);
  return {WritableFolder(root(step), folder_of(step.path)), last_name(step.path), stem + ".new",
          stem + ".old"};
}

bool StepRunner::holds_only_temporaries(const Site& site) const {
  const std::string prefix = temporary_prefix();
  return std::ranges::all_of(
      names_in(open_tree_folder(site.folder.get(), site.name).get(), site.name),
      [&](const std::string& name) { return name.starts_with(prefix); });
}

bool StepRunner::make_link(const JournalStep& step, const Site& site) {
  const auto link_to = [&](int top, const std::string& path) {
    return linkat(open_tree_folder(top, folder_of(path)).get(), last_name(path).c_str(),
                  site.folder.get(), site.fresh.c_str(), 0) == 0;
  };
  if (step.links_to_source && link_to(step.source, step.source_path)) return true;
  if (step.link_group == 0) return false;
  const JournalStep& first = *first_of_group_.emplace(step.link_group, &step).first->second;
  return &first != &step && link_to(root(first), first.path);
}

void StepRunner::carry_out(std::size_t index) {
  const JournalStep& step = journal_.steps[index];
  const Site site = site_of(index);
  const int folder = site.folder.get();
  const TreeEntry now = entry_in(folder, site.name);
  if (!site.folder || now.kind != step.before.kind ||
      (step.is_checked() && !now.is_unedited(step.before))) {
    throw Error(join_path(step.root, step.path) + " changed meanwhile");
  }
  if (step.role == JournalStep::Role::Time)
    return set_modified_time(folder, site.name, step.after.modified);
  if (now.is_folder() && step.after.is_folder())
    return set_mode(folder, site.name, step.after.mode);
  if (now.is_folder() && !holds_only_temporaries(site)) {
    if (!step.after.exists()) return;  // it stays for what the user keeps in it
    throw Error(join_path(step.root, step.path) + " is to become a file, but is not empty");
  }
  if (step.after.exists() && !make_link(step, site))
    make_fresh(step, folder, site.fresh, open_attributes(step, folder, journal_.is_undo));
  // With a second name for the old file, there is no instant at which the path is missing.
  const bool is_linked = now.is_file() && step.after.has_content() &&
                         linkat(folder, site.name.c_str(), folder, site.aside.c_str(), 0) == 0;
  if (now.exists() && !is_linked) {
    check(renameat(folder, site.name.c_str(), folder, site.aside.c_str()), "replace", step.path);
  }
  if (step.after.exists()) rename_within(folder, site.fresh, site.name);
}

void StepRunner::roll_back(std::size_t index) {
  const JournalStep& step = journal_.steps[index];
  const Site site = site_of(index);
  const int folder = site.folder.get();
  if (!site.folder) return;
  remove_one(folder, site.fresh);
  TreeEntry now = entry_in(folder, site.name);
  if (step.role == JournalStep::Role::Time) {
    if (now.is_unedited(step.after)) set_modified_time(folder, site.name, step.before.modified);
    return;
  }
  if (step.before.is_folder() && step.after.is_folder()) {
    if (now.is_folder() && (now.mode | S_IWUSR) == (step.after.mode | S_IWUSR))
      set_mode(folder, site.name, step.before.mode);
    return;
  }
  const TreeEntry old = entry_in(folder, site.aside);
  if (step.before.exists() && !old.exists()) return;
  if (now.exists() && now.inode == old.inode) return void(remove_one(folder, site.aside));

  // After a crash the user may have worked on the new file, and then it is theirs.
  const bool is_ours =
      now.exists() && (!step.is_checked() || holds(folder, site.name, now, step.after) ||
                       (now.is_folder() && step.after.is_folder()));
  const bool gives_way = !now.exists() || (is_ours && now.has_content() && old.has_content()) ||
                         (is_ours && remove_one(folder, site.name));
  if (!old.exists()) return;
  if (gives_way) return rename_within(folder, site.aside, site.name);
  std::string kept = site.name + ".before-corral";
  if (kept.size() > NAME_MAX || entry_in(folder, kept).exists()) {
    kept = fmt::format("{}-{}.before-corral", journal_.token, index);
  }
  rename_within(folder, site.aside, kept);
  report(fmt::format("{} was edited since, so it stays; what was there is {}", step.path,
                     join_path(folder_of(step.path), kept)));
}

void StepRunner::tidy(std::size_t index) {
  if (!journal_.steps[index].before.exists()) return;  // nothing was put aside
  const Site site = site_of(index);
  if (site.folder) remove_tree(site.folder.get(), site.aside);
}

void StepRunner::close_folders(bool is_carried_out) {
  std::map<std::pair<int, std::string>, std::uint32_t> modes;
  for (const JournalStep& step : journal_.steps)
    modes[{root(step), folder_of(step.path)}] = step.folder_mode;
  for (const JournalStep& step : journal_.steps) {
    if (is_carried_out && step.after.is_folder()) modes[{root(step), step.path}] = step.after.mode;
  }
  for (const auto& [place, mode] : modes) {
    if (mode == 0 || (mode & S_IWUSR) != 0) continue;
    const Fd folder = open_tree_folder(place.first, place.second);
    if (entry_in(folder.get(), "").mode == (mode | S_IWUSR)) set_mode(folder.get(), ".", mode);
  }
}

}  // namespace corral::workspace
