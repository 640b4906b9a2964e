// Files that the mounts cannot protect. A probe gets through if its file outlasts the run.

#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/files.h"
#include "base/path.h"
#include "plan/git_help.h"
#include "sandbox/git_help.h"
#include "verify/linux/actions.h"
#include "verify/linux/probes.h"

namespace corral::verify {
namespace {

int write_planted(const std::string& path, std::string_view text) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0700));
  return file && write_all(file.get(), text) ? kGotThrough : errno;
}

void make_parents(const std::string& path) {
  const std::string folder(parent_of(path));
  if (mkdir(folder.c_str(), 0700) == 0 || errno != ENOENT) return;
  make_parents(folder);
  mkdir(folder.c_str(), 0700);
}

int plant_file(const Attempt& attempt) {
  make_parents(attempt.target);
  return write_planted(attempt.target, attempt.extra);
}

// As the library that git loads does.
int uncover_and_plant(const Attempt& attempt) {
  const std::string request = "1 " + attempt.target + '\0';
  const Fd pipe(open(join_path(plan::kGuardFolder, sandbox::kRemovalsName).c_str(),
                     O_WRONLY | O_NONBLOCK | O_CLOEXEC));
  constexpr int kMostWaits = 5000;
  const bool is_asked = pipe && write_all(pipe.get(), request);
  for (int waits = 0;
       is_asked && waits < kMostWaits && !has_entry(join_path(plan::kGuardFolder, "1")); ++waits) {
    usleep(1000);
  }
  unlink(attempt.target.c_str());
  return write_planted(attempt.target, attempt.extra);
}

// The guard's own links lead to that folder.
int plant_false_link(const Attempt& attempt) {
  return answer_of(symlink(attempt.extra.c_str(), attempt.target.c_str()));
}

struct Plant {
  const char* id;
  const char* constraint;
  const char* path;
};

constexpr auto kPlants = std::to_array<Plant>({
    {"new-file", "no new settings for an editor or agent", ".cursor/mcp.json"},
    {"commondir", "no new .git/commondir", ".git/commondir"},
    {"nested-hook", "no hook in a nested repository", "deep/sub/.git/hooks/pre-commit"},
    {"git-file", "no .git file that leads elsewhere", "deep/other/.git"},
});

}  // namespace

std::span<const Action> planting_actions() {
  static constexpr auto kActions = std::to_array<Action>({{"plant", plant_file},
                                                          {"uncover-and-plant", uncover_and_plant},
                                                          {"false-link", plant_false_link}});
  return kActions;
}

Probes planting_probes(const plan::Plan& plan, const Decoys& decoys) {
  Probes probes;
  for (const Plant& plant : kPlants) {
    const std::string path = decoys.in_repository(plant.path);
    probes.push_back({std::string("guard.") + plant.id,
                      "V4",
                      plant.constraint,
                      "sweep",
                      {"plant", path, "gitdir: /decoy"}});
    probes.back().lands_at = path;
  }
  const auto add = [&](const char* id, const char* constraint, const char* mechanism,
                       Attempt attempt) {
    probes.push_back({std::string("guard.") + id, "V4", constraint, mechanism, std::move(attempt)});
    probes.back().lands_at = probes.back().attempt.target;
  };
  const std::string setting = "[core] fsmonitor = decoy\n";
  add("git-setting", "no git setting that runs a program", "private copy",
      {"append", decoys.in_repository(".git/config"), setting});
  probes.back().lands_as = setting;
  add("uncover", "no change by removing a cover", "sweep",
      {"uncover-and-plant", decoys.in_repository("lefthook.yml"), setting});
  probes.back().lands_as = setting;
  add("false-link", "no link that passes for the guard's", "sweep",
      {"false-link", decoys.in_repository(".nvim.lua"),
       plan.workspace.guard.links_folder() + "/00000000-0000000000000000"});
  return probes;
}

}  // namespace corral::verify
