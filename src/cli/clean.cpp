#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>

#include <unistd.h>
#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/report.h"
#include "cli/commands.h"
#include "cli/deleted_projects.h"
#include "cli/dialogue.h"
#include "cli/review_target.h"
#include "host/find_locations.h"
#include "plan/containers.h"
#include "record/installs.h"
#include "record/store.h"
#include "run/image/store.h"
#include "sandbox/stored_containers.h"
#include "workspace/clone/clone.h"
#include "workspace/clone/unpushed.h"
#include "workspace/git/scratch_git.h"
#include "workspace/guard/held.h"
#include "workspace/review/apply/apply.h"
#include "workspace/review/apply/moved_project.h"
#include "workspace/review/apply/transaction.h"
#include "workspace/review/snapshot/store.h"

namespace corral::cli {
namespace {

struct CleanOptions {
  bool all = false;
  bool yes = false;
};

// A private home holds agents' logins and history, which cannot be fetched again as a cache can.
bool may_remove_homes(const host::Locations& locations, const CleanOptions& options,
                      std::size_t homes) {
  if (options.yes || homes == 0) return options.yes;
  const std::string what =
      options.all ? count_of(homes, "private home") : "the private home of " + locations.project;
  const std::string with_content = what + ", with the caches, containers and agents' state there";
  if (!can_ask_user()) {
    throw Error("this would remove " + with_content,
                {{"to agree", options.all ? "corral clean --all --yes" : "corral clean --yes"}});
  }
  return ask_user("remove " + with_content + "?") == UserAnswer::Yes;
}

// Forgets applies, and removes pending reviews only if the user agrees.
// Those of runs that were killed as they set up. One may hold a copy of the whole project.
void remove_unfinished_reviews(const std::string& reviews) {
  const Fd all(open(reviews.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!all) return;
  wait_for_lock(all.get(), LOCK_EX, reviews);  // a run holds it until its own folder is locked
  workspace::remove_litter(reviews, "about");
}

void clean_reviews(const std::vector<std::string>& projects, bool all, bool may_ask,
                   bool with_pending) {
  for (const std::string& project : projects) {
    const std::string reviews = workspace::reviews_folder(project);
    const std::string applies = workspace::applied_folder(project);
    if (access(reviews.c_str(), F_OK) < 0 && access(applies.c_str(), F_OK) < 0) continue;
    for (const workspace::Review& review : workspace::list_reviews(project)) {
      if (!review.is_pending()) continue;
      const std::string what =
          fmt::format("review {} of {}{}", review.title(), review.project().path,
                      review.is_stranded() ? " (deleted or moved)" : "");
      if (!review.is_in_use() && (with_pending || (may_ask && can_ask_user() &&
                                                   ask_user("discard the pending changes in " +
                                                            what + "?") == UserAnswer::Yes))) {
        const workspace::ApplyLock lock(project);
        const Fd in_use = review.lock();
        review.remove();
      } else {
        report(Error(what + " has pending changes, so it stays",
                     {{"to remove those too",
                       all ? "corral clean --all --pending" : "corral clean --pending"}}));
      }
    }
    workspace::forget_old_applies(workspace::ApplyLock(project), project, 0);
    remove_unfinished_reviews(reviews);
    rmdir(reviews.c_str());
    rmdir(applies.c_str());
  }
}

// The idle ones that were started from this project, or all. Unpushed work goes only if the user
// agrees.
void clean_clones(const host::Locations& locations, bool all, bool may_ask, bool even_unpushed) {
  for (workspace::Clone& clone : workspace::Clone::claim_idle(locations)) {
    if (!all && clone.started_from() != locations.project && clone.path() != locations.project)
      continue;
    const std::string work =
        clone.may_hold_work() ? workspace::unpushed_work(locations, clone.path()) : "";
    const std::string what = fmt::format("the clone {}, with {}", clone.path(), work);
    if (work.empty() || even_unpushed ||
        (may_ask && can_ask_user() && ask_user("remove " + what + "?") == UserAnswer::Yes)) {
      clone.remove();
      workspace::discard_work_beside(locations, clone.path());
      report("removed the clone " + clone.path());
    } else {
      report(
          Error("kept " + what, {{"to remove it all the same", all ? "corral clean --all --unpushed"
                                                                   : "corral clean --unpushed"}}));
    }
  }
}

// A snapshot may be the only copy of some work, as a pending review is.
void clean_snapshots(const host::Locations& locations, bool all, bool with_pending) {
  std::vector<workspace::Snapshot> snapshots = workspace::list_snapshots(locations);
  std::erase_if(snapshots, [&](const workspace::Snapshot& snapshot) {
    return !all && snapshot.review.project().path != locations.project;
  });
  if (snapshots.empty()) return;
  const std::string count = count_of(snapshots.size(), "snapshot");
  if (!with_pending) {
    return report(
        Error("kept " + count, {{"to remove those too", all ? "corral clean --all --pending"
                                                            : "corral clean --pending"}}));
  }
  for (const workspace::Snapshot& snapshot : snapshots)
    workspace::remove_snapshot(locations, snapshot.id());
  report("removed " + count);
}

int clean_installs(const std::vector<std::string>& projects) {
  report("removed the installs of " +
         count_of(std::ranges::count_if(projects, record::remove_installs), "project"));
  return 0;
}

// A volume may hold the only copy of some data.
bool may_remove_volumes(const std::vector<std::string>& projects, const CleanOptions& options) {
  const auto stores = std::ranges::count_if(projects, [](const std::string& project) {
    return has_entry(join_path(join_path(project, plan::kEngineStoresFolder), plan::kKeptStore));
  });
  if (options.yes || stores == 0) return true;
  const std::string what = "the containers and volumes of " + count_of(stores, "project");
  if (can_ask_user()) return ask_user("remove " + what + "?") == UserAnswer::Yes;
  report(Error("kept " + what,
               {{"to remove those too", options.all ? "corral clean --all --images --yes"
                                                    : "corral clean --images --yes"}}));
  return false;
}

int clean_images(const host::Locations& locations, const std::vector<std::string>& projects,
                 const CleanOptions& options) {
  const auto stores = may_remove_volumes(projects, options)
                          ? std::ranges::count_if(projects, sandbox::remove_stored_containers)
                          : 0;
  report(fmt::format("removed the containers and volumes of {}, and {}",
                     count_of(stores, "project"),
                     count_of(run::remove_idle_images(locations), "stored image")));
  return 0;
}

}  // namespace

int clean_main(const Words& words) {
  const Arguments arguments = parse_arguments(
      {.synopsis = "corral clean [FLAGS]",
       .summary = "Remove the project's records, installs, containers and private home, but not a "
                  "live run's.",
       .flags = {{"--all", "", "Clean every project"},
                 {"--installs", "", "Remove only what sudo installed"},
                 {"--images", "", "Remove only containers, volumes and stored images"},
                 {"--yes", "", "Ask for no confirmation"},
                 {"--pending", "", "Remove snapshots, and reviews with pending changes, too"},
                 {"--held", "", "Remove the guarded files that runs have held too"},
                 {"--unpushed", "", "Remove clones that hold unpushed work too"}}},
      words);
  const CleanOptions options{arguments.has("--all"), arguments.has("--yes")};
  const host::Locations locations = host::find_locations();
  workspace::adopt_moved_reviews(locations);
  const std::vector<std::string> projects =
      options.all ? record::list_projects(locations) : std::vector{locations.project_state};
  if (arguments.has("--installs")) return clean_installs(projects);
  if (arguments.has("--images")) return clean_images(locations, projects, options);
  const bool with_homes = may_remove_homes(
      locations, options, std::ranges::count_if(projects, record::has_private_home));
  const DeletedProjects deleted(locations, options.all);
  clean_reviews(projects, options.all, !options.yes, arguments.has("--pending"));
  clean_snapshots(locations, options.all, arguments.has("--pending"));
  clean_clones(locations, options.all, !options.yes, arguments.has("--unpushed"));
  std::size_t records = 0;
  std::size_t homes = 0;
  int status = 0;
  for (const std::string& project : projects) {
    try {
      workspace::clean_held(project, arguments.has("--held"));
      if (with_homes) sandbox::remove_stored_containers(project);
      const record::Cleaned cleaned = record::clean_project(project, with_homes);
      records += cleaned.records;
      homes += cleaned.home ? 1 : 0;
      if (cleaned.in_use) report("a run is live, so its record and home stay in " + project);
    } catch (const Error& error) {
      report(fmt::format("{} is only partly cleaned: {}", project, error.what()));
      status = kExitRefused;
    }
  }
  if (options.all) record::remove_shared_system(locations);
  if (options.all) run::remove_idle_images(locations);
  if (const std::size_t count = deleted.forget(); count > 0)
    report("forgot " + count_of(count, "deleted project"));
  report("removed " + count_of(records, "record") + " and " + count_of(homes, "private home"));
  return status;
}

}  // namespace corral::cli
