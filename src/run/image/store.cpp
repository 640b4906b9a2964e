#include "run/image/store.h"

#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "base/children.h"
#include "base/digest.h"
#include "base/error.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/shortage.h"
#include "base/text.h"
#include "host/image_facts.h"

namespace corral::run {
namespace {

constexpr std::size_t kMostImageNoteBytes = 4 << 20;
constexpr std::string_view kDraftStart = "draft-";
constexpr const char* kUsualSearchPath =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

std::string note_for(const host::Locations& locations, const std::string& key) {
  return fmt::format("{}/{}/names/{:016x}", locations.state, host::kImagesFolder,
                     add_to_digest(kDigestStart, key));
}

std::optional<policy::StoredImage> open_image(const host::Locations& locations,
                                              const std::string& digest) {
  const auto variables = read_no_links(
      AT_FDCWD, host::image_folder(locations, digest) + "/environment", kMostImageNoteBytes);
  if (!variables) throw_if_shortage("read the stored image", digest);
  if (!variables) return std::nullopt;
  policy::StoredImage image{digest, {{"PATH", kUsualSearchPath}}};
  for (const std::string_view variable : split(*variables, '\0')) {
    const std::size_t sign = variable.find('=');
    image.environment[std::string(variable.substr(0, sign))] = variable.substr(sign + 1);
  }
  return image;
}

// An image first gets a draft's name, so that a removal that is cut short leaves none half there.
std::size_t remove_unlocked_images(int store, bool drafts_only) {
  std::size_t count = 0;
  for (const FolderEntry& entry : entries_of(store)) {
    const bool is_draft = entry.name.starts_with(kDraftStart);
    const Fd folder = open_no_links(store, entry.name, O_RDONLY | O_DIRECTORY);
    if (entry.name == "names" || (drafts_only && !is_draft) ||
        flock(folder.get(), LOCK_EX | LOCK_NB) < 0) {
      continue;
    }
    const std::string name = fmt::format("{}{:x}", kDraftStart, random_bits());
    check(renameat(store, entry.name.c_str(), store, name.c_str()), "remove", entry.name);
    remove_tree(store, name);
    count += is_draft ? 0 : 1;
  }
  return count;
}

}  // namespace

// The note holds the whole key, as another could be made to have the same name.
std::optional<policy::StoredImage> look_up_image(const host::Locations& locations,
                                                 const std::string& key) {
  const std::string note = read_file(note_for(locations, key), kMostImageNoteBytes).value_or("");
  const std::string digest = note.substr(0, note.find('\n'));
  if (!host::is_image_digest(digest) || note != digest + "\n" + key) return std::nullopt;
  return open_image(locations, digest);
}

policy::StoredImage name_image(const host::Locations& locations, const std::string& key,
                               const std::string& digest) {
  std::optional<policy::StoredImage> image = open_image(locations, digest);
  if (!image) {
    throw Error("the stored image " + digest + " is damaged",
                {{"to fetch it again", "corral clean --images"}});
  }
  store_file(note_for(locations, key), digest + "\n" + key);
  return std::move(*image);
}

std::size_t remove_idle_images(const host::Locations& locations) {
  const std::string path = join_path(locations.state, host::kImagesFolder);
  const Fd store(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!store) return 0;
  wait_for_lock(store.get(), LOCK_EX, path);
  remove_tree(store.get(), "names");
  return remove_unlocked_images(store.get(), false);
}

ImageDraft::ImageDraft(const host::Locations& locations) : locations_(locations) {
  const Fd store = make_folders(join_path(locations.state, host::kImagesFolder));
  path_ = host::image_folder(locations, std::string(kDraftStart) + "XXXXXX");
  wait_for_lock(store.get(), LOCK_EX, host::kImagesFolder);
  remove_unlocked_images(store.get(), true);
  if (mkdtemp(path_.data()) == nullptr) throw_errno("create", path_);
  lock_ = make_folders(path_);
  wait_for_lock(lock_.get(), LOCK_EX, path_);
  flock(store.get(), LOCK_UN);
  Pipe lifeline = make_pipe();
  remover_ = check(fork(), "start a process");
  if (remover_ == 0) {
    exit_with([&] {
      setsid();  // out of Ctrl-C's reach
      lifeline.writer.reset();
      while (!read_all(lifeline.reader.get(), 1) && may_try_again()) continue;
      remove_tree(store.get(), std::string(name_of(path_)));
      return 0;
    });
  }
  lifeline_ = std::move(lifeline.writer);
}

ImageDraft::~ImageDraft() {
  lifeline_.reset();
  wait_for_child(remover_);
}

std::string ImageDraft::folder(std::string_view name) const {
  std::string path = join_path(path_, name);
  make_folders(path);
  return path;
}

void ImageDraft::commit(const std::string& digest) const {
  const std::string place = host::image_folder(locations_, digest);
  // Another fetch may have been quicker.
  if (rename(folder("image").c_str(), place.c_str()) < 0 && errno != ENOTEMPTY && errno != EEXIST)
    throw_errno("store", place);
}

}  // namespace corral::run
