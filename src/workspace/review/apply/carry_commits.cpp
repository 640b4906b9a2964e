#include "workspace/review/apply/carry_commits.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/git/index.h"
#include "workspace/git/reflog.h"
#include "workspace/review/report/wording.h"

namespace corral::workspace {
namespace {

class CommitCarrier {
 public:
  using Role = JournalStep::Role;

  CommitCarrier(PendingChanges& pending, ApplyDraft& draft)
      : review_(pending.review),
        commits_(pending.commits),
        git_(pending.git),
        draft_(draft),
        place_(git_place_of(review_)),
        host_(place_.overlay->path) {}

  void carry(const NamedPaths& named) {
    std::vector<RefChange*> taken;
    for (RefChange& ref : commits_.refs) {
      accept_named(ref, named);
      const bool is_aside =
          value_or_empty(draft_.ledger, "side:" + ref.ledger_name()) == ref.staged;
      const bool is_taken = is_aside ? !ref.is_held : named.is_all();
      if (is_taken) taken.push_back(&ref);
      draft_.leaves_something |= !is_taken || ref.is_held;
    }
    const bool switches = !commits_.head.empty() && (named.is_all() || !taken.empty());
    if (taken.empty() && !switches) return;
    refuse_busy_repository();
    const TextMap after = outcome(taken, switches);
    if (!update_index(head_commit(after))) keep_head_still(taken);
    for (const RefChange* ref : taken) move(*ref);
    if (switches) switch_branch(outcome(taken, switches));
    add_stashes();
    const TextMap ended = outcome(taken, switches);
    draft_.head = value_or_empty(ended, "HEAD");
    add_to_reflog(join_path(place_.own, kHeadLog), head_commit(commits_.host), head_commit(ended));
    add_objects();
  }

 private:
  void accept_named(RefChange& ref, const NamedPaths& named) {
    std::erase_if(ref.history.holds, [&](const auto& hold) {
      if (!named.names(hold.first, hold.second)) return false;
      draft_.ledger["named:" + hold.first] = review_.runs.back();
      return true;
    });
    ref.is_held = ref.is_held && !ref.history.holds.empty();
  }

  void refuse_busy_repository() const {
    for (const char* name :
         {"index.lock", "HEAD.lock", "MERGE_HEAD", "rebase-merge", "rebase-apply"}) {
      if (!host_.entry(join_path(place_.own, name)).exists()) continue;
      throw Error(fmt::format("git is in the middle of something: it has {}", name),
                  {{"finish that first", "git status"}});
    }
  }

  // The host's refs as they would be.
  [[nodiscard]] TextMap outcome(const std::vector<RefChange*>& taken, bool switches) const {
    TextMap refs = commits_.host;
    for (const RefChange* ref : taken) {
      if (!ref->goes_aside() && !ref->is_loose) refs[ref->name] = ref->target;
    }
    if (!switches || commits_.head.empty()) return refs;
    const std::string branch = commits_.head.substr(kSymbolicRef.size());
    const auto moved = std::ranges::find(commits_.refs, branch, &RefChange::name);
    if (refs.contains(branch) && (moved == commits_.refs.end() || refs[branch] == moved->target)) {
      refs["HEAD"] = commits_.head;
    }
    return refs;
  }

  // As a checkout would, so what the user has staged stays staged. False if it would be lost.
  bool update_index(const std::string& commit) {
    std::string from = head_commit(commits_.host);
    if (commit == from) return true;
    if (from.empty()) from = empty_tree(git_);
    const std::string index = join_path(place_.own, "index");
    if (const TreeEntry entry = host_.entry(index); entry.is_file()) {
      copy_entry(host_.host(), index, entry, git_.top(), "index");
    }
    const GitCall check_out{
        {"read-tree", "-m", "-i", from, commit}, "", {{"GIT_INDEX_FILE", git_.path("index")}}};
    if (git_.attempt(check_out).status != 0) {
      replace_staged_before_launch(from, commit);
      if (git_.attempt(check_out).status != 0) return false;
    }
    add_scratch_file(Role::Index, "index", index);
    // git reads a file anew if it is no older than the index, so a later time could hide an edit.
    JournalStep& step = draft_.steps.back();
    step.after.modified = step.before.modified;
    step.sets_time = step.before.exists();
    return true;
  }

  // The run began with what the user had staged by then, and has committed a later version of it.
  void replace_staged_before_launch(const std::string& from, const std::string& commit) {
    std::vector<CommitLine> none;
    std::vector<CommittedChange> changes;
    parse_raw_changes(git_.run({{"diff-tree", "-r", "-z", "--no-renames", from, commit}}), none,
                      changes);
    TextMap at_launch = list_index(git_, review_.index_path(0));
    TextMap now = list_index(git_, git_.path("index"));
    TextMap entries;
    for (const auto& [path, before, after] : changes) {
      if (now[path] != at_launch[path]) continue;
      entries[path] = after.mode == "000000" ? "" : after.mode + " " + after.id + " 0";
    }
    set_index_entries(git_, git_.path("index"), entries);
  }

  void keep_head_still(const std::vector<RefChange*>& taken) {
    commits_.head.clear();
    for (RefChange* ref : taken) {
      if (ref->goes_aside()) continue;
      if (ref->name == "HEAD" || std::string(kSymbolicRef) + ref->name == commits_.host["HEAD"]) {
        ref->obstacle = "it would overwrite what you have staged in git";
      }
    }
  }

  void move(const RefChange& ref) {
    const std::string& side = ref.side;
    if (ref.goes_aside()) {
      write_ref(side, ref.staged);
    } else {
      ref.is_loose ? stashes_.push_back(&ref) : write_ref(ref.name, ref.target);
      if (ref.name.starts_with("refs/heads/")) {
        add_to_reflog(join_path(place_.common, "logs/" + ref.name),
                      value_or_empty(commits_.host, ref.name), ref.target);
      }
      const std::string path = join_path(place_.common, side);
      if (value_or_empty(commits_.host, side) == ref.staged && host_.entry(path).is_file() &&
          commits_.host["HEAD"] != std::string(kSymbolicRef) + side) {
        draft_.steps.push_back({Role::Ref, place_.overlay->path, path, host_.entry(path)});
      }
    }
    tips_.push_back(ref.goes_aside() ? ref.staged : ref.target);
    draft_.ledger[(ref.is_held ? "side:" : "ref:") + ref.ledger_name()] = ref.staged;
    draft_.lines.push_back(describe_ref(ref));
    draft_.refs.push_back(ref.goes_aside() ? side : ref.name);
  }

  // The list of stashes is the reflog of one ref.
  void add_stashes() {
    if (stashes_.empty()) return;
    const std::string path = join_path(place_.common, kStashLog);
    std::string log = read_log(path);
    std::string top = value_or_empty(commits_.host, kStashRef);
    for (const RefChange* stash : stashes_) {
      log += reflog_line({top, stash->staged, stash->message}, review_.started);
      top = stash->staged;
    }
    write_ref(kStashRef, top);
    add_folders(Role::Ref, path);
    draft_.steps.push_back(step_to_write(Role::Ref, place_.overlay->path, path, log));
  }

  // The reflog keeps git from pruning the commits that a ref has left.
  void add_to_reflog(const std::string& path, const std::string& from, const std::string& to) {
    if (from == to || to.empty() || !host_.entry(path).is_file() ||
        host_.entry(path).size > kMaxReflogBytes)
      return;
    const std::string line =
        reflog_line({from, to, "corral apply " + review_.title()}, review_.started);
    draft_.steps.push_back(
        step_to_write(Role::Log, place_.overlay->path, path, read_log(path) + line));
  }

  [[nodiscard]] std::string read_log(const std::string& path) const {
    if (!host_.entry(path).exists()) return "";
    if (host_.entry(path).is_file()) {
      if (auto text = host_.content(path, kMaxReflogBytes)) return *text;
    }
    throw Error(path + " is no reflog, or is too long",
                {{"shorten it", "git reflog expire --all"}});
  }

  void switch_branch(const TextMap& after) {
    if (commits_.head.empty() || value_or_empty(after, "HEAD") != commits_.head) return;
    write_ref("HEAD", commits_.head);
    draft_.ledger["ref:HEAD"] = commits_.head;
    draft_.lines.push_back("switched to " + branch_of_head(commits_.head));
    draft_.refs.push_back(commits_.head);
  }

  void write_ref(const std::string& name, const std::string& value) {
    const std::string path = join_path(name == "HEAD" ? place_.own : place_.common, name);
    add_folders(Role::Ref, path);
    draft_.steps.push_back(step_to_write(Role::Ref, place_.overlay->path, path, value + "\n"));
  }

  void add_folders(Role role, const std::string& path) {
    for (std::string folder = folder_of(path);
         !host_.entry(folder).exists() && made_.insert(folder).second; folder = folder_of(folder)) {
      draft_.steps.push_back({role,
                              place_.overlay->path,
                              folder,
                              {},
                              {.kind = TreeEntry::Kind::Folder, .mode = 0755}});
    }
  }

  void add_scratch_file(Role role, const std::string& source, const std::string& path) {
    TreeEntry made = entry_at(git_.top(), source);
    digest_at(git_.top(), source, made);
    add_folders(role, path);
    draft_.steps.push_back({role,
                            place_.overlay->path,
                            path,
                            host_.entry(path),
                            {.kind = made.kind,
                             .mode = role == Role::Objects ? 0444U : 0644U,
                             .size = made.size,
                             .digest = made.digest},
                            git_.top(),
                            source});
  }

  void add_objects() {
    if (tips_.empty()) return;
    const std::string name(
        trim(git_.run({{"pack-objects", "--revs", "--non-empty", "-q", git_.path("pack")},
                       revisions(tips_, commits_.host)})));
    if (name.empty()) return;
    for (const char* ending : {".pack", ".idx"}) {
      const std::string file = "pack-" + name + ending;
      const std::string path = join_path(place_.common, "objects/pack/" + file);
      if (!host_.entry(path).exists()) add_scratch_file(Role::Objects, file, path);
    }
  }

  const Review& review_;
  CommitChanges& commits_;
  ScratchGit& git_;
  ApplyDraft& draft_;
  GitPlace place_;
  StagedTree host_;
  std::set<std::string> made_;
  std::vector<std::string> tips_;
  std::vector<const RefChange*> stashes_;
};

}  // namespace

void carry_commits(PendingChanges& pending, const NamedPaths& named, ApplyDraft& draft) {
  const std::string& problem = pending.commits.problem;
  if (!problem.empty() && named.is_all()) {
    throw Error("the run's commits cannot be brought across: " + problem,
                {{"take its files alone, by name", "corral apply PATH..."}});
  }
  draft.leaves_something |= !problem.empty();
  if (git_place_of(pending.review).overlay != nullptr) CommitCarrier(pending, draft).carry(named);
}

}  // namespace corral::workspace
