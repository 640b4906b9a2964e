#include "record/plan_json.h"

#include <algorithm>

namespace corral {
namespace {

void append_quoted(std::string& json, std::string_view text) {
  const auto is_plain = [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  };
  if (std::ranges::all_of(text, is_plain)) {
    json.append(1, '"').append(text).append(1, '"');
  } else {
    json += Json(text).compact();
  }
}

void append_row(std::string& json, const Row& row) {
  append_quoted(json += R"({"area":)", row.area);
  append_quoted(json += R"(,"rule":)", row.rule);
  append_quoted(json += R"(,"subject":)", row.subject);
  append_quoted(json += R"(,"origin":)", row.origin.text());
  append_quoted(json += R"(,"enforced_by":)", row.mechanism);
  json += '}';
}

void append_notice(std::string& json, const Notice& notice) {
  append_quoted(json, notice.text);
}

void append_left_behind(std::string& json, const LeftBehind& item) {
  append_quoted(json += R"({"what":)", item.what);
  append_quoted(json += R"(,"fix":)", item.fix);
  json += '}';
}

template <typename Item, typename Append>
void append_list(std::string& json, const std::vector<Item>& items, Append append) {
  json += '[';
  for (const Item& item : items) {
    if (&item != items.data()) json += ',';
    append(json, item);
  }
  json += ']';
}

}  // namespace

// Every launch records this, and building a tree first would cost more than making the plan.
std::string to_json_text(const Plan& plan) {
  std::string json;
  append_quoted(json += R"({"version":1,"project":)", plan.places.project);
  append_list(json += R"(,"rules":)", plan.rows, append_row);
  append_list(json += R"(,"notes":)", plan.notices, append_notice);
  append_list(json += R"(,"left_behind":)", plan.left_behind, append_left_behind);
  append_list(json += R"(,"known_gaps":)", plan.known_gaps, append_quoted);
  return json += '}';
}

Json to_json(const Plan& plan) {
  return Json::parse(to_json_text(plan)).value();
}

Json to_json(const std::vector<Fix>& fixes) {
  Json list = Json::array();
  for (const Fix& fix : fixes) {
    list.push(Json::object({{"label", fix.label}, {"action", fix.action}}));
  }
  return list;
}

}  // namespace corral
