#include "workspace/guard/config_relay.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/embedded.h"
#include "base/error.h"
#include "base/files.h"
#include "git/config_merge.h"
#include "git/vetting.h"
#include "workspace/guard/harmless.h"

namespace corral::workspace {

std::span<const EmbeddedFile> git_script();

namespace {

constexpr std::size_t kLongestNamesInAnswer = 400;  // the answer has to fit in a link

std::string read_side(const CopyPair::Side& side) {
  const auto text = read_no_links(side.folder.get(), side.name, git::kMaxGitFileBytes);
  if (!text) throw_errno("read", side.name);
  return *text;
}

}  // namespace

ConfigRelay::ConfigRelay(GuardState& state) : state_(state) {
  std::string paths;
  for (const plan::GuardSpec::Covered& config : state.scope.plan().covered) {
    paths += config.path + "\n";
  }
  replace_file(state.folder.shared(), "configs", paths);
  const Fd programs = make_folders(state.folder.shared_path() + "/bin");
  replace_file(programs.get(), "git", git_script().front().text, 0700);
}

CopyPair& ConfigRelay::pair_for(const std::string& path) {
  if (const auto known = pairs_.find(path); known != pairs_.end()) return known->second;
  if (std::ranges::count(state_.scope.plan().covered, path, &plan::GuardSpec::Covered::path) == 0) {
    throw Error("this run cannot change that config");
  }
  FilePlace place(path);
  CopyPair pair(
      state_, {.path = path,
               .kind = CopyPair::Kind::GitConfig,
               .host = {std::move(place.folder), place.name},
               .copy = {duplicate(state_.folder.own()), fmt::format("config-{}", pairs_.size())}});
  if (!pair.fill()) throw Error("cannot read the repository's config");
  pair.set_vouching(true);
  return pairs_.emplace(path, std::move(pair)).first->second;
}

std::string ConfigRelay::save(const std::string& token, const std::string& path) try {
  CopyPair& pair = pair_for(path);
  const std::string before = read_side({duplicate(state_.folder.shared()), token + ".work/before"});
  const std::string after =
      read_side({duplicate(state_.folder.shared()), token + ".work/git/config"});
  if (!git::parse_git_config_strictly(after)) throw Error("corral cannot read that config");

  pair.sync();
  const CopyPair::Side& copy = pair.setup().copy;
  const auto every = [](const git::GitSetting&) { return true; };
  replace_file(copy.folder.get(), copy.name,
               git::merge_git_config(read_side(copy), before, after, every).text);
  const std::size_t problems = state_.problems.size();
  pair.sync(true);
  if (state_.problems.size() > problems) throw Error("cannot write the repository's config");

  git::MergedConfig merged = git::merge_git_config(before, before, after, may_reach_host);
  std::vector<git::GitSetting>& held =
      merged.refused_additions.empty() ? merged.refused_removals : merged.refused_additions;
  if (held.empty()) return "0";
  return fmt::format("the change to {} is held for the user, and has no effect in this run",
                     git::name_settings(held).substr(0, kLongestNamesInAnswer));
} catch (const Error& error) {
  return fmt::format("git's settings are not saved: {}", error.what());
}

void ConfigRelay::finish() {
  for (auto& [path, pair] : pairs_) pair.sync(true);
}

}  // namespace corral::workspace
