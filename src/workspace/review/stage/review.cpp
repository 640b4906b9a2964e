#include "workspace/review/stage/review.h"

#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/shortage.h"
#include "workspace/entry.h"
#include "workspace/review/snapshot/store.h"
#include "workspace/review/stage/project_identity.h"

namespace corral::workspace {
namespace {

Fd open_review_folder(const std::string& folder) {
  Fd opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!opened) throw_if_shortage("open", folder);
  return opened;
}

}  // namespace

std::optional<Review> read_review(const std::string& folder) {
  StoredReader stored(join_path(folder, "about"));
  if (!stored.exists()) return std::nullopt;
  Review review{folder, stored.text(), stored.texts(), stored.bytes().number<std::uint64_t>(),
                stored.flag()};
  review.overlays.resize(stored.count());
  for (StageOverlay& overlay : review.overlays)
    overlay = {stored.text(), stored.text(), stored.flag()};
  review.guarded = stored.texts();
  review.git_folder = stored.text();
  review.common_folder = stored.text();
  review.refs = stored.pairs();
  review.first_started = review.started;
  if (!stored.is_version_1()) {
    review.stashes = stored.texts();
    review.first_started = stored.bytes().number<std::uint64_t>();
    review.identity = stored.text();
    review.has_snapshot = stored.flag();
    review.is_home_only = stored.flag();
    review.shown_commits = stored.texts();
    review.head_log_size = stored.bytes().number<std::uint64_t>();
  }
  if (review.runs.empty() || review.overlays.empty()) stored.bytes().fail();
  stored.finish();
  read_ledger(review);  // without it, nothing tells what is still pending
  return review;
}

namespace {

std::vector<Review> read_reviews(const std::string& project_state, std::vector<Error>& damages) {
  const std::string parent = reviews_folder(project_state);
  std::vector<Review> reviews;
  for (const std::string& name : names_in(open_review_folder(parent).get(), parent)) {
    try {
      if (auto review = read_review(join_path(parent, name))) reviews.push_back(std::move(*review));
    } catch (const Error& error) {
      damages.push_back(error);
    }
  }
  std::ranges::sort(reviews, {}, &Review::started);
  return reviews;
}

}  // namespace

std::string Review::path_of(const StageOverlay& overlay, std::string_view part) const {
  return join_path(folder, join_path(overlay.name, part));
}

std::string Review::index_path(std::size_t run) const {
  return fmt::format("{}/index.{}", folder, run);
}

std::string Review::ledger_path() const {
  return join_path(folder, "applied");
}

bool Review::is_pending() const {
  return !is_home_only && read_ledger(*this)[kLedgerDone] != runs.back();
}

bool Review::is_in_use() const {
  return flock(open_review_folder(folder).get(), LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

bool Review::is_displaced() const {
  return is_other_folder(project().path, identity, started);
}

bool Review::is_stranded() const {
  return !has_entry(project().path) || is_displaced();
}

void Review::save() const {
  StoredWriter stored;
  stored.sized(name);
  stored.texts(runs);
  stored.number(started).number(std::uint8_t{is_settled}).number(overlays.size(), 4);
  for (const StageOverlay& overlay : overlays) {
    stored.sized(overlay.name).sized(overlay.path).number(std::uint8_t{overlay.is_copy});
  }
  stored.texts(guarded);
  stored.sized(git_folder).sized(common_folder);
  stored.pairs(refs);
  stored.texts(stashes);
  stored.number(first_started).sized(identity);
  stored.number(std::uint8_t{has_snapshot}).number(std::uint8_t{is_home_only});
  stored.texts(shown_commits);
  stored.number(head_log_size);
  stored.save(join_path(folder, "about"));
}

Fd Review::lock() const {
  Fd held = open_review_folder(folder);
  if (!held) throw_errno("open", folder);
  // Another command may hold it for an instant, to ask whether it is in use.
  for (int attempt = 0; flock(held.get(), LOCK_EX | LOCK_NB) < 0; ++attempt) {
    if (errno != EWOULDBLOCK) throw_errno("lock", folder);
    if (attempt == 20) {
      throw Error(fmt::format("review {} is in use: its run is still going", title()),
                  {{"wait for it, or end it", "corral stop " + runs.back()}});
    }
    usleep(10'000);
  }
  return held;
}

void Review::remove() const {
  // Without this file the rest is litter, so a removal that is cut short leaves no half review.
  unlink(join_path(folder, "about").c_str());
  const std::string snapshot = snapshot_held_by(*this);
  const Fd parent = open_review_folder(std::string(parent_of(folder)));
  remove_tree(parent.get(), std::string(name_of(folder)));
  if (!snapshot.empty()) release_snapshot(snapshot);
}

TextMap read_ledger(const Review& review) {
  StoredReader stored(review.ledger_path());
  TextMap ledger = stored.pairs();
  stored.finish();
  return ledger;
}

std::string ledger_bytes(const TextMap& ledger) {
  StoredWriter stored;
  stored.pairs(ledger);
  return stored.with_checksum();
}

std::string ledger_file_key(const StageOverlay& overlay, std::string_view path) {
  return "file:" + join_path(overlay.name, path);
}

std::string reviews_folder(const std::string& project_state) {
  return join_path(project_state, "reviews");
}

std::vector<Review> list_reviews(const std::string& project_state) {
  std::vector<Error> damages;
  std::vector<Review> reviews = read_reviews(project_state, damages);
  std::ranges::for_each(damages, report_damage);
  return reviews;
}

std::vector<Review> list_sound_reviews(const std::string& project_state) {
  std::vector<Error> damages;
  return read_reviews(project_state, damages);
}

bool has_damaged_review(const std::string& project_state) {
  std::vector<Error> damages;
  read_reviews(project_state, damages);
  std::ranges::for_each(damages, report_damage);
  return !damages.empty();
}

std::optional<Review> find_review(const std::string& project_state, std::string_view word) {
  std::optional<Review> found;
  if (word.empty()) return found;
  for (Review& review : list_reviews(project_state)) {
    if (std::ranges::count(review.runs, word) == 0 &&
        (review.name != word || review.is_displaced()))
      continue;
    if (!found || review.is_pending() || !found->is_pending()) found = std::move(review);
  }
  return found;
}

}  // namespace corral::workspace
