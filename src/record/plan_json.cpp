#include "record/plan_json.h"

namespace corral::record {

Json to_json(const plan::Plan& plan) {
  const plan::Explanation& explanation = plan.explanation;
  Json rules = Json::array();
  for (const plan::Row& row : explanation.rows) {
    rules.push(Json::object({{"area", row.area},
                             {"rule", row.rule},
                             {"subject", row.subject},
                             {"origin", row.origin.text()},
                             {"enforced_by", row.mechanism}}));
  }
  Json notes = Json::array();
  for (const plan::Notice& notice : explanation.notices) notes.push(notice.text);
  Json left_behind = Json::array();
  for (const host::LeftBehind& item : explanation.left_behind) {
    left_behind.push(Json::object({{"what", item.what}, {"fix", item.fix}}));
  }
  Json all = Json::object({{"version", 1}, {"project", plan.locations.project}});
  all.set("rules", std::move(rules)).set("notes", std::move(notes));
  all.set("left_behind", std::move(left_behind)).set("known_gaps", explanation.known_gaps);
  return all;
}

Json to_json(const std::vector<Fix>& fixes) {
  Json list = Json::array();
  for (const Fix& fix : fixes) {
    list.push(Json::object({{"label", fix.label}, {"action", fix.action}}));
  }
  return list;
}

}  // namespace corral::record
