// The classifier's judgement of what a file holds.

#include <fmt/format.h>

#include <algorithm>

#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "git/layout.h"
#include "git/references.h"
#include "git/repository.h"
#include "git/vetting.h"
#include "workspace/guard/classifier.h"
#include "workspace/guard/harmless.h"

namespace corral::workspace {
namespace {

// The user's own values of the settings that were changed come back.
FileBody without_planted(const FileBody& config, const std::vector<git::GitSetting>& planted,
                         std::vector<git::GitSetting> rest, const KnownFile* known) {
  for (git::GitSetting& earlier :
       git::parse_git_config(known != nullptr && known->body ? known->body->bytes : "")) {
    if (std::ranges::count(planted, earlier.name(), &git::GitSetting::name) > 0 &&
        std::ranges::count(rest, earlier) == 0) {
      rest.push_back(std::move(earlier));
    }
  }
  FileBody body{"", config.mode};
  for (const git::GitSetting& setting : rest) body.bytes += git::format_git_setting(setting);
  return body;
}

}  // namespace

Suspect& Classifier::suspect(const Sighting& seen, std::string_view what) {
  const KnownFile* known = baseline_.known.at(seen.path);
  Suspect found{seen.path, fmt::format("{} {}", known != nullptr ? "changed" : "new", what)};
  if (known != nullptr) found.replacement = known->body;
  // Without a full list from before the launch, corral cannot tell which.
  if (known == nullptr && baseline_.presumption != Presumption::None) {
    found.reason = fmt::format("new or changed {}", what);
  }
  found.kind = seen.candidate.kind;
  found.guarded_path = seen.candidate.path;
  found.file = seen.file;
  found.changed = seen.is_recent ? seen.file.stamp.changed : time_of_move(seen.path, "/");
  found.diversion = seen.diversion;
  found.origin = seen.candidate.origin;
  // A link that is guarded by its name is more than a way to somewhere else.
  const auto [noted, is_first] = suspects_.try_emplace(seen.path, found);
  if (!is_first && noted->second.kind == Candidate::Kind::Link) noted->second = std::move(found);
  return noted->second;
}

void Classifier::judge_file(const Sighting& seen) {
  const std::optional<FileBody>& body = seen.file.body;
  if (body && body->bytes.empty() && seen.candidate.kind != Candidate::Kind::Policy &&
      !baseline_.scope.is_forbidden(seen.path)) {
    return;
  }
  switch (seen.candidate.kind) {
    case Candidate::Kind::GitConfig:
      return judge_config(seen);
    case Candidate::Kind::CommonDir:
    case Candidate::Kind::DotGit:
      return judge_redirection(seen);
    case Candidate::Kind::Sequence:
      if (seen.is_users ||
          (body && !git::sequence_runs_a_command(name_of(seen.candidate.path), body->bytes)))
        return;
      suspect(seen, "command in a rebase or cherry-pick").replacement.reset();
      return;
    default:
      if (!seen.is_users)
        suspect(seen, seen.candidate.kind == Candidate::Kind::Hook ? "git hook" : "file");
  }
}

// Whether git, sent there, finds only what a sweep looks at.
bool Classifier::is_swept_folder(const std::string& named) const {
  const ResolvedPath where = resolve(named);
  return where.links.empty() && !where.blocked && named.find('\0') == std::string::npos &&
         baseline_.scope.is_walked(where.path);
}

bool Classifier::is_planted(const Sighting& seen, const git::GitSetting& setting) const {
  if (seen.is_users && !seen.is_copy) return false;
  const std::string folder(parent_of(seen.path));
  const std::string name = setting.name();
  if (name == "core.bare" && !git::is_harmless(setting)) {
    // Told that a work tree is none, git takes core.hooksPath from whichever folder it is run in.
    const git::Repository repository = git::find_repository(seen.candidate.work_tree);
    return repository.git_folder == folder || repository.unproven == folder;
  }
  if (name != "core.worktree") {
    return !seen.is_users && !may_reach_host(setting) && !baseline_.known.has_setting(setting);
  }
  if (seen.is_users && setting.value.starts_with('/')) return false;
  // A submodule's. Another folder would have the host's git write there.
  const std::string tree = path_from(folder, setting.value);
  return !is_swept_folder(tree) || baseline_.scope.is_bulk(resolve(tree).path);
}

// git runs the repository's hooks from there.
void Classifier::follow_work_tree(const Sighting& seen, const std::string& named) {
  const std::string folder(parent_of(seen.path));
  const std::string tree = path_from(folder, named);
  waiting_.push_back({tree, Candidate::Kind::Link, seen.base});
  waiting_.back().origin = seen.candidate.origin;
  if (!name_of(seen.path).starts_with("config")) return;  // an included file cannot set it
  waiting_.push_back({folder, Candidate::Kind::GitFolder, folder, resolve(tree).path, false,
                      seen.candidate.is_new_tree || !seen.is_users, "", seen.candidate.origin});
}

void Classifier::judge_config(const Sighting& seen) {
  const std::string text = seen.file.body ? seen.file.body->bytes : "";
  std::optional<std::vector<git::GitSetting>> settings =
      seen.is_users ? git::parse_git_config(text) : git::parse_git_config_strictly(text);
  if (!seen.is_users && !(settings && seen.file.body)) {
    suspect(seen, "git config that corral cannot read");
    return;
  }
  std::vector<git::GitSetting> planted;
  std::vector<git::GitSetting> rest;
  std::ranges::partition_copy(
      *settings, std::back_inserter(planted), std::back_inserter(rest),
      [&](const git::GitSetting& setting) { return is_planted(seen, setting); });
  if (!planted.empty()) {
    Suspect& found = suspect(seen, "");
    found.reason = "sets " + git::name_settings(planted);
    found.replacement =
        without_planted(*seen.file.body, planted, rest, baseline_.known.at(seen.path));
    found.settings.clear();
    for (const git::GitSetting& setting : planted)
      found.settings += git::format_git_setting(setting);
  }
  follow_references(seen, rest);
}

void Classifier::follow_references(const Sighting& seen,
                                   const std::vector<git::GitSetting>& settings) {
  for (const git::GitSetting& setting : settings) {
    if (setting.name() == "core.worktree") follow_work_tree(seen, setting.value);
  }
  // A setting that was copied from another config may lead to files that were not guarded before.
  const bool is_new = seen.candidate.is_new_tree || (seen.is_recent && !seen.file.is_hosts);
  Candidate from = seen.candidate;
  from.is_hosts_reference = from.is_hosts_reference || seen.file.is_hosts;
  const git::GitReferences found =
      git::find_git_references(settings, seen.path, baseline_.scope.plan().home);
  for (const std::string& named : found.hook_folders) add_hook_candidates(from, named, is_new);
  for (const std::string& file : found.includes) {
    waiting_.push_back({file, Candidate::Kind::GitConfig, seen.base, from.work_tree, is_new, is_new,
                        "", from.origin, from.is_hosts_reference});
  }
}

void Classifier::judge_redirection(const Sighting& seen) {
  const bool is_dot_git = seen.candidate.kind == Candidate::Kind::DotGit;
  const std::string text = seen.file.body ? seen.file.body->bytes : "";
  const std::optional<std::string_view> read = git::read_redirection(text, is_dot_git);
  const bool is_readable = seen.file.body && read;
  const std::string_view named = read.value_or("");
  const std::string folder(parent_of(seen.candidate.path));
  const std::string target = path_from(folder, named);

  // As `git worktree add` and `git submodule` write them.
  const bool is_usual = is_readable && is_swept_folder(target) &&
                        (is_dot_git || git::is_usual_commondir(folder, named));
  // A relative path may come to mean a private home when its folder is moved.
  const bool enters_state = is_readable && baseline_.presumption != Presumption::All &&
                            baseline_.scope.area(seen.path) == plan::GuardSpec::Area::Open &&
                            is_within(resolve(target).path, baseline_.scope.plan().state);
  if (enters_state || (!seen.is_users && !is_usual)) {
    Suspect& found = suspect(seen, "file that sends git to another folder");
    if (seen.is_users) found.replacement.reset();
  } else if (is_readable) {
    Candidate next = seen.candidate;
    next.path = target;
    next.kind = Candidate::Kind::GitFolder;
    next.is_new_tree = next.is_new_tree || !seen.is_users;
    waiting_.push_back(std::move(next));
  }
}

}  // namespace corral::workspace
