#include "workspace/report/wording.h"

#include <fmt/core.h>

#include "base/numbers.h"
#include "base/path.h"
#include "base/text.h"

namespace corral {

std::string describe_ref(const RefChange& ref) {
  const bool is_tag = ref.name.starts_with("refs/tags/");
  std::string text = is_tag
                         ? "tag " + ref.short_name()
                         : ref.short_name() + ": " + count_of(ref.history.commits.size(), "commit");
  if (!ref.message.empty()) text = "stash: " + ref.message;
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
  return text;
}

std::string branch_of_head(const std::string& head) {
  return RefChange{head.substr(kSymbolicRef.size())}.short_name();
}

std::string shown_to_type(const Places& places, const std::string& path) {
  const std::string whole = join_path(places.project, path);
  if (!is_within(whole, places.current) || whole == places.current) return shell_quote(whole);
  const std::string relative(relative_to(whole, places.current));
  return shell_quote(relative.starts_with('-') ? "./" + relative : relative);
}

}  // namespace corral
