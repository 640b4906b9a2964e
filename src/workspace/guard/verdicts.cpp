// The inspector's judgement of what a file holds.

#include <fmt/core.h>

#include <algorithm>

#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "git/references.h"
#include "git/repository.h"
#include "host/git_vetting.h"
#include "host/guard_list.h"
#include "workspace/guard/inspector.h"

namespace corral {
namespace {

// git runs "git-merge-STRATEGY", and with a slash in it that is a file of the work tree.
bool runs_a_command(std::string_view name, std::string_view text) {
  if (name == "strategy") return text.find('/') != std::string_view::npos;
  if (name == "opts") {
    const auto options = parse_git_config_strictly(text);
    return !options || std::ranges::any_of(*options, [](const GitSetting& option) {
      return option.key == "strategy" && option.value.find('/') != std::string::npos;
    });
  }
  return std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
    line = trim(line);
    return line.starts_with("exec") || line.starts_with('x');
  });
}

// git takes the whole file as the path, less its last line ends.
std::string_view without_line_ends(std::string_view text) {
  return text.substr(0, text.find_last_not_of("\r\n") + 1);
}

}  // namespace

Suspect& Inspector::suspect(const Sighting& seen, std::string_view what) {
  const KnownFile* known = baseline_.known.at(seen.path);
  Suspect found{seen.path, fmt::format("{} {}", known != nullptr ? "changed" : "new", what)};
  if (known != nullptr) found.replacement = known->body;
  // Without a full list from before the launch, corral cannot tell which.
  if (known == nullptr && baseline_.presumption != Presumption::None) {
    found.reason = fmt::format("new or changed {}", what);
  }
  Suspect& noted = suspects_.try_emplace(seen.path, std::move(found)).first->second;
  noted.concerns_git = noted.concerns_git || seen.lead.concerns_git();
  return noted;
}

void Inspector::judge_file(const Sighting& seen) {
  const std::optional<FileBody>& body = seen.file.body;
  if (body && body->bytes.empty()) return;
  switch (seen.lead.kind) {
    case Lead::Kind::GitConfig:
      return judge_config(seen);
    case Lead::Kind::CommonDir:
    case Lead::Kind::DotGit:
      return judge_redirection(seen);
    case Lead::Kind::RebaseList:
      if (seen.is_users || (body && !runs_a_command(name_of(seen.lead.path), body->bytes))) return;
      suspect(seen, "command in a rebase or cherry-pick").replacement.reset();
      return;
    default:
      if (!seen.is_users) suspect(seen, seen.lead.kind == Lead::Kind::Hook ? "git hook" : "file");
  }
}

// Whether git, sent there, finds only what a sweep looks at.
bool Inspector::is_swept_folder(const std::string& named) const {
  const ResolvedPath where = resolve(named);
  return where.links.empty() && !where.blocked && named.find('\0') == std::string::npos &&
         baseline_.territory.is_walked(where.path);
}

bool Inspector::is_planted(const Sighting& seen, const GitSetting& setting) const {
  if (seen.is_users && !seen.is_copy) return false;
  const std::string folder(parent_of(seen.path));
  const std::string name = setting.name();
  if (name == "core.bare" && !is_harmless(setting)) {
    // Told that a work tree is none, git takes core.hooksPath from whichever folder it is run in.
    const Repository repository = find_repository(seen.lead.work_tree);
    return repository.git_folder == folder || repository.unproven == folder;
  }
  if (name != "core.worktree") {
    return !seen.is_users && !is_harmless(setting) && !baseline_.known.has_setting(setting);
  }
  if (seen.is_users && setting.value.starts_with('/')) return false;
  // A submodule's. Another folder would have the host's git write there.
  const std::string tree = path_from(folder, setting.value);
  return !is_swept_folder(tree) || baseline_.territory.is_bulk(resolve(tree).path);
}

// git runs the repository's hooks from there.
void Inspector::follow_work_tree(const Sighting& seen, const std::string& named) {
  const std::string folder(parent_of(seen.path));
  const std::string tree = path_from(folder, named);
  waiting_.push_back({tree, Lead::Kind::Link, seen.base});
  if (!name_of(seen.path).starts_with("config")) return;  // an included file cannot set it
  waiting_.push_back({folder, Lead::Kind::GitFolder, folder, resolve(tree).path, false,
                      seen.lead.is_new_tree || !seen.is_users});
}

void Inspector::judge_config(const Sighting& seen) {
  const std::string text = seen.file.body ? seen.file.body->bytes : "";
  std::optional<std::vector<GitSetting>> settings =
      seen.is_users ? parse_git_config(text) : parse_git_config_strictly(text);
  if (!seen.is_users && !(settings && seen.file.body)) {
    suspect(seen, "git config that corral cannot read");
    return;
  }
  std::vector<GitSetting> planted;
  std::vector<GitSetting> rest;
  std::ranges::partition_copy(*settings, std::back_inserter(planted), std::back_inserter(rest),
                              [&](const GitSetting& setting) { return is_planted(seen, setting); });
  if (!planted.empty()) {
    Suspect& found = suspect(seen, "");
    found = {seen.path, "sets " + name_settings(planted), FileBody{"", seen.file.body->mode}, "",
             true};
    for (const GitSetting& setting : rest) found.replacement->bytes += format_git_setting(setting);
    for (const GitSetting& setting : planted) found.settings += format_git_setting(setting);
  }

  for (const GitSetting& setting : rest) {
    if (setting.name() == "core.worktree") follow_work_tree(seen, setting.value);
  }

  // A setting that was copied from another config may lead to files that were not guarded before.
  const bool is_new = seen.lead.is_new_tree || seen.is_recent;
  const GitReferences found = find_git_references(rest, seen.path, baseline_.territory.plan().home);
  for (const std::string& named : found.hook_folders) add_hook_leads(seen.lead, named, is_new);
  for (const std::string& file : found.includes) {
    waiting_.push_back(
        {file, Lead::Kind::GitConfig, seen.base, seen.lead.work_tree, is_new, is_new});
  }
}

void Inspector::judge_redirection(const Sighting& seen) {
  constexpr std::string_view kPrefix = "gitdir: ";
  const bool is_dot_git = seen.lead.kind == Lead::Kind::DotGit;
  const std::string text = seen.file.body ? seen.file.body->bytes : "";
  std::string_view named = without_line_ends(text);
  const bool is_readable = seen.file.body && (!is_dot_git || named.starts_with(kPrefix));
  if (is_readable && is_dot_git) named.remove_prefix(kPrefix.size());
  const std::string folder(parent_of(seen.lead.path));
  const std::string target = path_from(folder, named);

  // As `git worktree add` and `git submodule` write them.
  const bool is_usual =
      is_readable && is_swept_folder(target) &&
      (is_dot_git || (named == "../.." && name_of(parent_of(folder)) == "worktrees"));
  // A relative path may come to mean a private home when its folder is moved.
  const bool enters_state = is_readable && baseline_.presumption != Presumption::All &&
                            baseline_.territory.area(seen.path) == GuardPlan::Area::Open &&
                            is_within(resolve(target).path, baseline_.territory.plan().state);
  if (enters_state || (!seen.is_users && !is_usual)) {
    Suspect& found = suspect(seen, "file that sends git to another folder");
    if (seen.is_users) found.replacement.reset();
  } else if (is_readable) {
    Lead next = seen.lead;
    next.path = target;
    next.kind = Lead::Kind::GitFolder;
    next.is_new_tree = next.is_new_tree || !seen.is_users;
    waiting_.push_back(std::move(next));
  }
}

}  // namespace corral
