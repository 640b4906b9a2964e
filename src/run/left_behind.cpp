#include "run/left_behind.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/report.h"
#include "base/text.h"
#include "policy/agent_profile.h"
#include "record/said.h"

namespace corral::run {
namespace {

constexpr std::size_t kMostNamedAtLaunch = 4;

}  // namespace

void report_left_behind(const plan::Plan& plan) {
  std::string whole;
  for (const host::LeftBehind& item : plan.explanation.left_behind)
    whole += item.what + "\t" + item.fix + "\n";
  // Each agent leaves other things behind, and runs of several take turns in one project.
  const std::string agent = plan.run.agent ? plan.run.agent->name : "";
  if (!record::is_news(plan.locations, "left-behind-" + agent, whole)) return;

  std::vector<std::string> names;
  std::vector<std::string> fixes;
  for (const host::LeftBehind& item : plan.explanation.left_behind) {
    if (names.size() == kMostNamedAtLaunch) break;
    names.push_back(item.what);
    if (!item.fix.empty() && std::ranges::count(fixes, item.fix) == 0) fixes.push_back(item.fix);
  }
  if (const std::size_t more = plan.explanation.left_behind.size() - names.size(); more > 0) {
    names.push_back(fmt::format("and {} more (corral explain{})", more,
                                agent.empty() ? "" : " --agent " + agent));
  }
  std::vector<Fix> advice;
  if (!fixes.empty()) advice.push_back({"to bring along", join(fixes, "; ")});
  report(Error("left behind: " + join(names, "; "), std::move(advice)));
}

}  // namespace corral::run
