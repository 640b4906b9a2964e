#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/json.h"
#include "workspace/review/report/diff.h"

namespace corral::workspace {
namespace {

// Of the files before and after. Any one change that a patch takes at all fits.
constexpr std::uint64_t kMaxPatchedTotal = 2 * kMaxPatchedBytes;

Json line_count_json(const std::optional<std::size_t>& count) {
  return count ? Json(*count) : Json();
}

Json text_or_null(std::string_view text) {
  return text.empty() ? Json() : Json(text);
}

Json change_json(const FileChange& change, const PatchEntry& entry) {
  constexpr std::array kKinds = {"", "file", "folder", "link", "special"};
  const TreeEntry& shown = change.staged.exists() ? change.staged : change.host;
  const auto octal = [](const TreeEntry& side, std::uint32_t mode) {
    return side.is_file() || side.is_folder() ? Json(fmt::format("{:03o}", mode)) : Json();
  };
  return Json::object({{"path", change.path},
                       {"status", status_of(change, entry)},
                       {"from", text_or_null(entry.renamed_from)},
                       {"kind", kKinds.at(static_cast<std::size_t>(shown.kind))},
                       {"old_mode", octal(change.host, change.host.mode)},
                       {"mode", octal(change.staged, change.mode)},
                       {"added", line_count_json(entry.added)},
                       {"removed", line_count_json(entry.removed)},
                       {"held", text_or_null(change.hold ? change.hold->word() : "")},
                       {"merged", change.merged.has_value()},
                       {"conflict", text_or_null(change.conflict)}});
}

Json ref_json(const RefChange& ref) {
  constexpr std::array kHows = {"create", "advance", "rewrite", "merge"};
  Json commits = Json::array();
  for (const CommitLine& commit : ref.history.commits) {
    commits.push(Json::object({{"id", commit.id}, {"subject", commit.subject}}));
  }
  Json held = Json::array();
  for (const auto& [path, hold] : ref.history.holds) {
    held.push(Json::object({{"path", path}, {"held", hold.word()}}));
  }
  return Json::object({{"name", ref.name},
                       {"id", ref.staged},
                       {"how", kHows.at(static_cast<std::size_t>(ref.how))},
                       {"side", text_or_null(ref.goes_aside() ? ref.side : "")},
                       {"commits", commits},
                       {"held", held},
                       {"unseen", ref.history.unseen}});
}

// The largest go, so that a run cannot hide a small change behind large files.
std::set<const FileChange*> find_crowded_out(std::vector<const FileChange*> changes) {
  const auto size_of = [](const FileChange* change) {
    return change->staged.size + change->host.size;
  };
  std::erase_if(changes, [](const FileChange* change) {
    return std::max(change->staged.size, change->host.size) > kMaxPatchedBytes;
  });
  std::ranges::stable_sort(changes, {}, size_of);
  std::set<const FileChange*> left_out;
  std::uint64_t total = 0;
  for (const FileChange* change : changes) {
    if ((total += size_of(change)) > kMaxPatchedTotal) left_out.insert(change);
  }
  return left_out;
}

}  // namespace

DiffView::DiffView(PendingChanges& changes, const NamedPaths& named)
    : pending(changes), has_commits(named.is_all()) {
  for (const FileChange& change : pending.files.changes) {
    if (change.is_container || !named.covers(change.path)) continue;
    if (change.hold && change.hold->folds() && !named.names(change.path, *change.hold)) {
      Fold& fold = folds.try_emplace(change.hold->root, Fold{*change.hold}).first->second;
      fold.files += change.staged.has_content() || change.host.has_content() ? 1 : 0;
      continue;
    }
    shown.push_back(&change);
    for (Concern& concern :
         find_concerns(change.path, change.before(pending.tree), change.after(pending.tree))) {
      concerns.push_back(std::move(concern));
    }
  }
  for (const BasedPath& file : pending.files.retimed) {
    if (named.covers(file.path)) retimed.push_back(&file);
  }
  crowded_out = find_crowded_out(shown);
  patched = shown;
  std::erase_if(patched, [&](const FileChange* change) { return crowded_out.contains(change); });
  for (const RefChange& ref : pending.commits.refs) {
    for (const Concern& concern : ref.history.concerns) {
      if (named.covers(concern.path)) concerns.push_back(concern);
    }
  }
}

std::vector<std::pair<const FileChange*, PatchEntry>> DiffView::counted() const {
  std::map<std::string, PatchEntry> entries;
  std::set<std::string> old_names;
  for (PatchEntry& entry : Patch(pending, patched, false).entries()) {
    old_names.insert(entry.renamed_from);
    entries[entry.path] = std::move(entry);
  }
  std::vector<std::pair<const FileChange*, PatchEntry>> rows;
  for (const FileChange* change : shown) {
    const bool has_more_to_say =
        change->hold || !change->conflict.empty() || change->staged.exists();
    if (!old_names.contains(change->path) || has_more_to_say)
      rows.emplace_back(change, entries[change->path]);
  }
  return rows;
}

std::string_view status_of(const FileChange& change, const PatchEntry& entry) {
  if (!entry.renamed_from.empty()) return "renamed";
  if (!change.host.exists()) return "added";
  return change.staged.exists() ? "modified" : "deleted";
}

Json diff_as_json(const DiffView& view) {
  const PendingChanges& pending = view.pending;
  Json files = Json::array();
  for (const auto& [change, entry] : view.counted()) files.push(change_json(*change, entry));
  Json folded = Json::array();
  for (const auto& [path, fold] : view.folds) {
    folded.push(Json::object({{"path", path}, {"held", fold.hold.word()}, {"files", fold.files}}));
  }
  Json refs = Json::array();
  for (const RefChange& ref : pending.commits.refs) {
    if (view.has_commits) refs.push(ref_json(ref));
  }
  Json retimed = Json::array();
  for (const BasedPath* file : view.retimed) retimed.push(Json(file->path));
  Json flags = Json::array();
  for (const Concern& concern : view.concerns) {
    flags.push(Json::object({{"path", concern.path},
                             {"line", concern.line == 0 ? Json() : Json(concern.line)},
                             {"kind", concern.kind},
                             {"text", concern.text}}));
  }
  return Json::object({{"version", 1},
                       {"review", pending.review.id()},
                       {"name", text_or_null(pending.review.name)},
                       {"runs", pending.review.runs},
                       {"method", pending.review.project().is_copy ? "copy" : "overlay"},
                       {"files", files},
                       {"folded", folded},
                       {"special", pending.files.special},
                       {"retimed", retimed},
                       {"refs", refs},
                       {"not_kept", pending.commits.not_carried},
                       {"refs_problem", text_or_null(pending.commits.problem)},
                       {"flags", flags}});
}

}  // namespace corral::workspace
