#include "workspace/guard/held_diff.h"

#include <fmt/format.h>
#include <unistd.h>

#include <climits>
#include <map>

#include "base/path.h"
#include "base/text.h"
#include "host/find_locations.h"
#include "sandbox/tool.h"
#include "workspace/git/scratch_git.h"

namespace corral::workspace {
namespace {

constexpr std::size_t kMaxShownHeldBytes = 1 << 20;

std::string shown_mark(const HeldFile& file) {
  return fmt::format("{}/{}-{}.shown", parent_of(file.note), file.run, host::state_name(file.path));
}

std::string as_shown(const std::optional<FileBody>& body, bool exists) {
  if (!body) return exists ? "(not a regular file, or too large to show)\n" : "";
  if (S_ISLNK(body->mode)) return "(a link to " + body->bytes + ")\n";
  return body->bytes.size() > kMaxShownHeldBytes ? "(too large to show)\n" : body->bytes;
}

std::string escaped_line(std::string_view line) {
  std::string text;
  for (std::size_t tab = line.find('\t'); tab != std::string_view::npos; tab = line.find('\t')) {
    text.append(printable(line.substr(0, tab))).append("\t");
    line.remove_prefix(tab + 1);
  }
  return text.append(printable(line)).append("\n");
}

// The hunks of each file that differs, by its number.
std::map<std::string, std::string> hunks_by_name(const std::string& diff) {
  std::map<std::string, std::string> hunks;
  std::string* current = nullptr;
  int headings = 0;
  for (const std::string_view line : split(diff, '\n')) {
    if (line.starts_with("diff ")) {
      current = &hunks[std::string(name_of(line))];
      headings = 2;
    } else if (headings-- <= 0 && current != nullptr) {
      *current += escaped_line(line);
    }
  }
  return hunks;
}

}  // namespace

std::string diff_of_held(const host::Locations& locations, const std::vector<HeldFile>& files) {
  if (files.empty()) return "";
  ScratchGit scratch(locations, "");
  std::vector<std::string> headings;
  for (const HeldFile& file : files) {
    const std::optional<FileBody> before = read_hosts_version(file);
    const std::optional<FileBody> after = file.is_removal ? std::nullopt : read_held(file);
    const std::string number = std::to_string(headings.size());
    scratch.write("a/" + number, as_shown(before, false));
    scratch.write("b/" + number, as_shown(after, !file.is_removal));
    const std::string name = printable(is_within(file.path, locations.project)
                                           ? relative_to(file.path, locations.project)
                                           : file.path);
    headings.push_back(fmt::format("--- {}\n+++ {}\n", before ? "a/" + name : "/dev/null",
                                   file.is_removal ? "/dev/null" : "b/" + name));
    if (after && S_ISREG(after->mode) &&
        (after->mode & ~(before ? before->mode : 0) & S_IXUSR) != 0) {
      headings.back().insert(0, "# made executable\n");
    }
    if (is_of_a_live_run(file)) store_file(shown_mark(file), file.note);
  }
  const sandbox::ToolRequest request{.command = {"diff", "-aru", "a", "b"},
                                     .start_folder = scratch.path(""),
                                     .readable = {normalise(scratch.path(""))},
                                     .max_output = std::size_t{1} << 30};
  const sandbox::ToolResult result = sandbox::run_confined(locations, request);
  if (result.status > 1) throw Error("diff failed: " + result.errors.substr(0, 300));
  std::map<std::string, std::string> hunks = hunks_by_name(result.output);
  std::string text;
  for (std::size_t at = 0; at < headings.size(); ++at)
    text += headings[at] + hunks[std::to_string(at)];
  return text;
}

void refuse_unseen_version(const HeldFile& file) {
  const std::optional<std::string> shown = read_file(shown_mark(file), PATH_MAX);
  if (shown && *shown != file.note && !has_entry(*shown)) {
    if (!is_of_a_live_run(file)) unlink(shown_mark(file).c_str());
    throw Error(
        fmt::format("run {} has changed {} again since its diff was shown", file.run, file.path),
        {{"look again", "corral diff " + shell_quote(file.path)}});
  }
  unlink(shown_mark(file).c_str());
}

}  // namespace corral::workspace
