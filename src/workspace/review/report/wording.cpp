#include "workspace/review/report/wording.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/numbers.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/git/reflog.h"

namespace corral::workspace {

std::string describe_ref(const RefChange& ref) {
  const bool is_tag = ref.name.starts_with("refs/tags/");
  std::string text = is_tag
                         ? "tag " + ref.short_name()
                         : ref.short_name() + ": " + count_of(ref.history.commits.size(), "commit");
  if (!ref.message.empty()) text = fmt::format("stash {:.7}: {}", ref.staged, ref.message);
  if (ref.goes_aside()) {
    const RefChange side{ref.side};
    return fmt::format("{}, on the side {} {}, {}", text, is_tag ? "tag" : "branch",
                       side.short_name(),
                       ref.is_held ? "until the held files in it are named" : "as " + ref.obstacle);
  }
  if (ref.name == "HEAD") text += fmt::format(", with HEAD at {:.7}, on no branch", ref.target);
  if (ref.how == RefChange::How::Merge) text += ", merged with yours";
  if (ref.how == RefChange::How::Rewrite) text += ", in place of commits that it had";
  if (ref.how == RefChange::How::Create && ref.name.starts_with("refs/heads/"))
    text += ", a new branch";
  if (ref.files_only_there > 0) {
    text += fmt::format("; you are not on it, so its changes to {} go only to that branch",
                        count_of(ref.files_only_there, "file"));
  }
  return text;
}

std::string describe_amount(std::size_t changes, const std::vector<std::string>& refs) {
  std::vector<std::string> parts;
  if (changes > 0 || refs.empty()) parts.push_back(count_of(changes, "change"));
  const auto add = [&](std::string_view prefix, std::string_view one, std::string_view many) {
    const auto is_its = [&](const std::string& name) { return name.starts_with(prefix); };
    const auto count = std::ranges::count_if(refs, is_its);
    if (count > 1) parts.push_back(fmt::format("{} {}", count, many));
    if (count != 1) return;
    parts.push_back(std::string(one) + std::ranges::find_if(refs, is_its)->substr(prefix.size()));
  };
  add("refs/heads/", "an update of branch ", "updated branches");
  add("refs/tags/", "the tag ", "tags");
  add(kStashRef, "1 stash", "stashes");
  add("HEAD", "a detached HEAD", "detached HEADs");
  add("refs/notes/", "the git notes ", "sets of git notes");
  add("refs/index", "content staged in git", "sets of content staged in git");
  add("ref: refs/heads/", "a switch to ", "switches");
  std::string last = parts.empty() ? count_of(refs.size(), "ref") : parts.back();
  if (parts.size() < 2) return last;
  parts.pop_back();
  return join(parts, ", ") + " and " + last;
}

std::string branch_of_head(const std::string& head) {
  return RefChange{head.substr(kSymbolicRef.size())}.short_name();
}

std::string shown_to_type(const host::Locations& locations, const std::string& path) {
  const std::string whole = join_path(locations.project, path);
  if (!is_within(whole, locations.current) || whole == locations.current) return shell_quote(whole);
  const std::string relative(relative_to(whole, locations.current));
  return shell_quote(relative.starts_with('-') ? "./" + relative : relative);
}

}  // namespace corral::workspace
