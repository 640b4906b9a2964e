#include "workspace/review/stage/resume.h"

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/agents.h"
#include "workspace/review/apply/moved_project.h"

namespace corral::workspace {
namespace {

std::string conversation_note(const Review& review) {
  return join_path(review.folder, "conversation");
}

}  // namespace

bool can_resume(const Review& review) {
  return read_ledger(review)[kLedgerDone] != review.runs.back() && !review.is_displaced();
}

Review find_resumable(const host::Locations& locations, const std::string& id_or_name) {
  adopt_moved_reviews(locations, id_or_name);
  std::optional<Review> review = find_review(locations.project_state, id_or_name);
  if (review && can_resume(*review)) return std::move(*review);
  if (review && !review->is_displaced()) {
    throw Error("review " + review->title() + " is applied already",
                {{"begin another", "corral --review ..."},
                 {"or make it pending again", "corral undo " + review->title()}});
  }
  throw Error("this project has no review " + id_or_name + " to go on with",
              {{"to list them", "corral diff --list"}});
}

std::optional<Review> review_to_take_up(const plan::Plan& plan) {
  const plan::Invocation& invocation = plan.run.invocation;
  if (!invocation.resumed_review.empty())
    return find_resumable(plan.locations, invocation.resumed_review);
  std::optional<Review> named = find_review(plan.locations.project_state, invocation.name);
  return named && named->is_pending() ? named : std::nullopt;
}

void note_conversation(const Review& review) {
  const Fd made(open(conversation_note(review).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

bool keeps_conversation(const Review& review) {
  return has_entry(conversation_note(review)) && can_resume(review);
}

std::string command_to_resume(const Review& review, const plan::Plan& plan) {
  std::string start = "corral --resume-review " + review.title();
  if (!plan.run.agent) return start;
  const std::string& agent = plan.run.agent->name;
  if (agent == "claude" || agent == "opencode") return start + " " + agent + " --continue";
  return start + " " + shell_quote(agent) + (agent == "codex" ? " resume --last" : "");
}

}  // namespace corral::workspace
