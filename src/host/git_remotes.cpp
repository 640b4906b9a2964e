#include "host/git_remotes.h"

#include <algorithm>

#include "base/files.h"
#include "base/path.h"
#include "base/shortage.h"
#include "base/text.h"
#include "git/config.h"
#include "git/repository.h"

namespace corral::host {
namespace {

// The name carries the format's version. Like trust, the notes outlast `corral clean`.
std::string remotes_note(const Locations& locations) {
  return join_path(locations.state, "remotes.v1/" + std::string(name_of(locations.project_state)));
}

// It may be a token, which must be neither stored nor shown.
bool has_web_login(std::string_view url) {
  return url.starts_with("http") && url.find('@') != std::string_view::npos;
}

}  // namespace

std::vector<std::string> present_remotes(const Locations& locations) {
  const std::string folder = git::find_repository(locations.project).common_folder;
  if (folder.empty()) return {};
  const auto config = read_file(join_path(folder, "config"), git::kMaxGitFileBytes);
  if (!config) throw_if_shortage("read the config of", folder);
  std::vector<std::string> remotes;
  for (const git::GitSetting& setting : git::parse_git_config(config.value_or(""))) {
    std::string line = setting.name() + "=" + setting.value;
    if (setting.section == "remote" && (setting.key == "url" || setting.key == "pushurl") &&
        printable(line) == line && !has_web_login(setting.value)) {
      remotes.push_back(std::move(line));
    }
  }
  return remotes;
}

std::vector<std::string> noted_remotes(const Locations& locations) {
  const std::string path = remotes_note(locations);
  const std::optional<std::string> note = read_file(path, git::kMaxGitFileBytes);
  if (!note) throw_if_shortage("read", path);
  const std::string text = note.value_or("");
  const std::vector<std::string_view> lines = split(text, '\n');
  return {lines.begin(), lines.end()};
}

std::vector<std::string> trust_remotes(const Locations& locations) {
  std::vector<std::string> remotes = present_remotes(locations);
  const std::vector<std::string> noted = noted_remotes(locations);
  if (remotes != noted) store_file(remotes_note(locations), join(remotes, "\n"));
  std::erase_if(remotes,
                [&](const std::string& line) { return std::ranges::count(noted, line) > 0; });
  return remotes;
}

}  // namespace corral::host
