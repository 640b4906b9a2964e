#include "record/plan_json.h"

namespace corral {

Json to_json(const Row& row) {
  return Json::object({{"area", row.area},
                       {"rule", row.rule},
                       {"subject", row.subject},
                       {"origin", row.origin.text()},
                       {"enforced_by", row.mechanism}});
}

Json to_json(const std::vector<Fix>& fixes) {
  Json list = Json::array();
  for (const Fix& fix : fixes)
    list.push(Json::object({{"label", fix.label}, {"action", fix.action}}));
  return list;
}

Json to_json(const Plan& plan) {
  Json rules = Json::array();
  for (const Row& row : plan.rows) rules.push(to_json(row));
  Json notes = Json::array();
  for (const Notice& notice : plan.notices) notes.push(notice.text);
  Json json = Json::object({{"version", 1}, {"project", plan.places.project}});
  json.set("rules", std::move(rules)).set("notes", std::move(notes));
  json.set("known_gaps", plan.known_gaps);
  return json;
}

}  // namespace corral
