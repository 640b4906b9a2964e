#include "workspace/review/snapshot/layer_copy.h"

#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <set>
#include <span>
#include <tuple>

#include "base/error.h"
#include "base/files.h"
#include "workspace/file_system.h"
#include "workspace/review/stage/staged_tree.h"

namespace corral::workspace {
namespace {

// A command can close its files to their owner. It finds them as it left them afterwards.
class OpenedToOwner {
 public:
  OpenedToOwner(const FileLayer& layer, const std::string& name, const TreeEntry& entry)
      : folder_(layer.folder), name_(name) {
    if (layer.kind != FileLayer::Kind::Stage || entry.is_link() ||
        entry.usable_mode() == entry.mode)
      return;
    set_mode(folder_, name_, entry.usable_mode());
    mode_ = static_cast<mode_t>(entry.mode);
  }
  OpenedToOwner(const OpenedToOwner&) = delete;
  OpenedToOwner& operator=(const OpenedToOwner&) = delete;
  ~OpenedToOwner() {
    if (mode_) std::ignore = fchmodat(folder_, name_.c_str(), *mode_, AT_SYMLINK_NOFOLLOW);
  }

 private:
  int folder_;
  const std::string& name_;
  std::optional<mode_t> mode_;
};

class LayerCopier {
 public:
  LayerCopier(const LayerCopy& options, int top) : options_(options), top_(top) {}

  void fill(const std::vector<FileLayer>& layers, int to, const std::string& path,
            std::size_t depth) {
    if (depth == kMaxStagedDepth || path.size() > kMaxStagedPathBytes)
      throw Error(path.substr(0, path.find('/')) + " is deeper than a review takes");
    std::set<std::string> names;
    for (const FileLayer& layer : layers) {
      for (std::string& name : names_in(layer.folder, path)) names.insert(std::move(name));
    }
    for (const std::string& name : names) copy(layers, to, join_path(path, name), depth);
  }

 private:
  using Layers = std::span<const FileLayer>;

  void copy(Layers layers, int to, const std::string& path, std::size_t depth) {
    const std::string name = last_name(path);
    TreeEntry entry;
    while (!layers.empty() && !(entry = entry_in(layers.front().folder, name)).exists())
      layers = layers.subspan(1);
    if (layers.empty()) return;
    const FileLayer& layer = layers.front();
    if (entry.kind == TreeEntry::Kind::Special) {
      if (options_.keeps_marks) make_whiteout(to, name);
      return;
    }
    const bool is_stand_in =
        layer.kind == FileLayer::Kind::Host && put_stand_in(layer, to, path, entry);
    if (!is_stand_in) {
      const OpenedToOwner opened(layer, name, entry);
      if (entry.is_folder()) {
        copy_folder(layers, to, path, entry, depth);
      } else if (!share(layer, to, path, entry) && !copy_content(layer, to, path, entry)) {
        return;
      }
    }
    if (options_.note) options_.note({path, layer.kind, entry, entry_in(to, name), is_stand_in});
  }

  bool put_stand_in(const FileLayer& layer, int to, const std::string& path,
                    const TreeEntry& entry) const {
    if (entry.is_link()) return false;
    const std::string name = last_name(path);
    std::optional<std::string> text =
        options_.stand_in ? options_.stand_in(path, entry) : std::nullopt;
    if (!text && faccessat(layer.folder, name.c_str(), entry.is_file() ? R_OK : R_OK | X_OK, 0) < 0)
      text.emplace();
    if (!text) return false;
    entry.is_file() ? replace_file(to, name, *text) : copy_entry(-1, path, entry, to, name);
    set_mode(to, name, entry.usable_mode());
    return true;
  }

  void copy_folder(Layers layers, int to, const std::string& path, const TreeEntry& entry,
                   std::size_t depth) {
    const std::string name = last_name(path);
    std::vector<Fd> held;
    std::vector<FileLayer> inner;
    bool hides_the_rest = false;
    for (const FileLayer& layer : layers) {
      if (hides_the_rest || !entry_in(layer.folder, name).exists()) continue;
      const int folder = held.emplace_back(open_tree_folder(layer.folder, name)).get();
      if (folder >= 0) inner.push_back({layer.kind, folder});
      hides_the_rest = folder < 0 || is_opaque(folder);
    }
    copy_entry(-1, path, entry, to, name);
    const Fd made = open_tree_folder(to, name);
    if (hides_the_rest && options_.keeps_marks) make_opaque(made.get());
    fill(inner, made.get(), path, depth + 1);
    set_mode(to, name, entry.usable_mode());
    set_modified_time(to, name, entry.modified);
  }

  // Besides a snapshot's files, git's objects never change. Two names of a file stay one file.
  bool share(const FileLayer& layer, int to, const std::string& path, const TreeEntry& entry) {
    if (!options_.is_frozen || !entry.is_file()) return false;
    const std::string name = last_name(path);
    const bool is_object = layer.kind == FileLayer::Kind::Host && (entry.mode & 0222) == 0 &&
                           path.starts_with(".git/objects/");
    if (layer.kind == FileLayer::Kind::Frozen || is_object)
      return linkat(layer.folder, name.c_str(), to, name.c_str(), 0) == 0;
    if (layer.kind != FileLayer::Kind::Stage || entry.links < 2) return false;
    const auto [first, is_new] = first_names_.emplace(entry.inode, path);
    return !is_new && linkat(top_, first->second.c_str(), to, name.c_str(), 0) == 0;
  }

  // False if it has gone since it was listed.
  static bool copy_content(const FileLayer& layer, int to, const std::string& path,
                           const TreeEntry& entry) {
    const std::string name = last_name(path);
    try {
      copy_entry(layer.folder, name, entry, to, name);
    } catch (const SystemError& error) {
      if (error.code() == ENOENT) return false;
      throw SystemError("copy " + path, error.code());
    }
    set_modified_time(to, name, entry.modified);
    return true;
  }

  const LayerCopy& options_;
  int top_;
  std::map<std::uint64_t, std::string> first_names_;  // by inode
};

}  // namespace

void LayerCopy::make(const std::vector<FileLayer>& layers, int folder,
                     const std::string& name) const {
  copy_entry(-1, name, entry_in(layers.at(0).folder, ""), folder, name);
  const Fd top = open_tree_folder(folder, name);
  LayerCopier(*this, top.get()).fill(layers, top.get(), "", 0);
}

}  // namespace corral::workspace
