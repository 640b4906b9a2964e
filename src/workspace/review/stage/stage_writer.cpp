#include "workspace/review/stage/stage_writer.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "workspace/file_system.h"

namespace corral::workspace {
namespace {

class StageCopier {
 public:
  StageCopier(StageBases& bases, const DenialTest& is_denied)
      : bases_(bases), is_denied_(is_denied) {}

  void copy(int host, int stage, const std::string& path) {
    const std::string name = last_name(path);
    StageBase base{entry_in(host, name)};
    if (!base.entry.has_content() && !base.entry.is_folder()) return;
    const bool is_denied = !base.entry.is_link() && is_denied_ && is_denied_(path);
    base.is_known = !is_denied;
    if (is_denied && base.entry.is_file()) {
      replace_file(stage, name, "");
      set_mode(stage, name, base.entry.usable_mode());
    } else if (!copy_if_there(host, stage, path, base.entry)) {
      return;
    }
    if (base.entry.is_folder() && !is_denied) {
      const Fd from = open_tree_folder(host, name);
      const Fd to = open_tree_folder(stage, name);
      for (const std::string& inner : names_in(from.get(), path)) {
        copy(from.get(), to.get(), join_path(path, inner));
      }
    }
    if (base.entry.is_folder()) set_mode(stage, name, base.entry.usable_mode());
    set_modified_time(stage, name, base.entry.modified);
    base.note_copy(entry_in(stage, name));
    bases_[path] = base;
  }

 private:
  static bool copy_if_there(int host, int stage, const std::string& path, const TreeEntry& entry) {
    try {
      copy_entry(host, last_name(path), entry, stage, last_name(path));
      return true;
    } catch (const SystemError& error) {
      if (error.code() == ENOENT) return false;  // such as a lock file of the user's git
      if (error.code() != EACCES) throw;
      throw Error("cannot copy " + path + " for the review: you may not read it",
                  {{"leave it out", "--deny " + path}});
    }
  }

  StageBases& bases_;
  const DenialTest& is_denied_;
};

// An overlay's upper folder has only the folders in which something has changed.
void make_upper_folders(const StagedTree& tree, const std::string& path, StageBases& bases) {
  if (path.empty() || entry_at(tree.stage(), path).exists()) return;
  make_upper_folders(tree, folder_of(path), bases);
  TreeEntry like = entry_at(tree.host(), path);
  if (!like.is_folder()) like = {.kind = TreeEntry::Kind::Folder, .mode = 0755};
  const WritableFolder around(tree.stage(), folder_of(path));
  check(mkdirat(around.get(), last_name(path).c_str(), S_IRWXU), "create", path);
  set_mode(around.get(), last_name(path), like.usable_mode());
  bases[path] = {like};
}

}  // namespace

void copy_into_stage(const StagedTree& tree, const std::string& path, StageBases& bases,
                     const DenialTest& is_denied) {
  const WritableFolder around(tree.stage(), folder_of(path));
  if (!around) return;
  StageCopier(bases, is_denied)
      .copy(open_tree_folder(tree.host(), folder_of(path)).get(), around.get(), path);
}

void freeze_in_stage(const StagedTree& tree, const std::string& path, StageBases& bases) {
  if (tree.source_of(path) != tree.host()) return;
  if (const TreeEntry around = entry_at(tree.host(), folder_of(path)); !around.is_folder()) {
    if (!around.exists()) freeze_in_stage(tree, folder_of(path), bases);
    return;
  }
  make_upper_folders(tree, folder_of(path), bases);
  copy_into_stage(tree, path, bases);
  const TreeEntry copy = entry_at(tree.stage(), path);
  if (!copy.exists()) return pin_in_stage(tree, path, {}, "", bases);
  if (copy.is_folder()) make_opaque(WritableFolder(tree.stage(), path).get());
}

void pin_in_stage(const StagedTree& tree, const std::string& path, const TreeEntry& entry,
                  const std::string& content, StageBases& bases) {
  make_upper_folders(tree, folder_of(path), bases);
  const WritableFolder around(tree.stage(), folder_of(path));
  const std::string name = last_name(path);
  StageBase& base = bases[path] = {};
  if (!entry.exists()) return make_whiteout(around.get(), name);
  if (entry.is_link()) {
    check(symlinkat(content.c_str(), around.get(), name.c_str()), "create", path);
  } else {
    replace_file(around.get(), name, content);
    set_mode(around.get(), name, entry.mode);
  }
  base.entry = entry_in(around.get(), name);
  base.entry.digest = digest_of(content);
  base.note_copy(base.entry);
}

}  // namespace corral::workspace
