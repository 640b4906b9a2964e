#include "cli/signing_offer.h"

#include <algorithm>

#include "base/files.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "cli/dialogue.h"
#include "git/config.h"
#include "git/repository.h"
#include "plan/bridges.h"
#include "policy/floor.h"
#include "record/preset_answers.h"

namespace corral::cli {
namespace {

constexpr const char* kSigningOffer = "sign";

bool repository_signs(const host::Locations& locations) {
  const std::string folder = git::find_repository(locations.project).common_folder;
  const auto config =
      folder.empty() ? std::nullopt : read_file(join_path(folder, "config"), git::kMaxGitFileBytes);
  if (!config || lowercase(*config).find("gpgsign") == std::string::npos) return false;
  return std::ranges::any_of(git::parse_git_config(*config), [](const auto& setting) {
    return setting.name() == "commit.gpgsign" && lowercase(setting.value) == "true";
  });
}

bool is_left_to_answer(const policy::Policy& policy) {
  const auto is_signing = [](const auto& feature) { return feature.value == "sign"; };
  if (policy.floor && std::ranges::any_of(policy.floor->forbidden, is_signing)) return false;
  return !policy.sign.is_set() && policy.runtime.value == policy::Runtime::Native;
}

}  // namespace

void apply_signing_answer(Request& request) {
  if (is_left_to_answer(request.policy) &&
      record::read_preset_answers(request.locations.project_state)[kSigningOffer]) {
    request.policy.sign = {true, {policy::Origin::Layer::User, plan::kSigningAnswer}};
  }
}

bool offer_signing(const Request& request, plan::Plan& plan) {
  const bool user_signs = std::erase_if(plan.explanation.left_behind, [](const auto& item) {
                            return item.what.starts_with("git's signing");
                          }) > 0;
  if (request.policy.sign.is_set()) return false;
  const bool can_ask = is_left_to_answer(request.policy) && request.may_offer &&
                       request.console == nullptr && !request.clone && can_ask_user() &&
                       host::can_be_project(request.locations);
  // The repository's own config is in force inside too.
  const bool must_sign = repository_signs(request.locations);
  if (!user_signs && !must_sign) return false;
  record::PresetAnswers answers = record::read_preset_answers(request.locations.project_state);
  if (can_ask && !answers.contains(kSigningOffer)) {
    const UserAnswer answer = ask_user(
        "your git signs. Let this project's runs sign commits and tags with your key, "
        "which stays outside?");
    if (answer != UserAnswer::Gone) {
      answers[kSigningOffer] = answer == UserAnswer::Yes;
      record::store_preset_answers(request.locations.project_state, answers);
      report("remembered for this project, until corral clean");
    }
    if (answer == UserAnswer::Yes) return true;
  }
  if (must_sign) {
    plan.explanation.notices.push_back(
        {"this repository requires signing, so a commit in this run will fail; to sign: --sign"});
  } else if (!answers.contains(kSigningOffer)) {
    plan.explanation.notices.push_back(
        {"your git signs, but this run's commits will be unsigned; to sign them: --sign"});
  }
  return false;
}

}  // namespace corral::cli
