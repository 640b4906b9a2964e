#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/dialogue.h"
#include "cli/explain_one.h"
#include "cli/request.h"
#include "record/plan_json.h"
#include "run/image/provide.h"
#include "run/prepare/make_plan.h"
#include "workspace/scan/covers.h"

namespace corral::cli {
namespace {

constexpr std::size_t kWidestColumn = 48;  // a longer cell pushes only its own line along

std::string rule_cell(const plan::Row& row, const host::Locations& locations) {
  const std::string rule = row.area == "network" ? row.rule : fmt::format("{:12}", row.rule) + " ";
  return printable(rule + abbreviate(row.subject, locations.home));
}

std::string as_table(const plan::Plan& plan) {
  std::size_t rule_width = 0;
  std::size_t origin_width = 0;
  for (const plan::Row& row : plan.explanation.rows) {
    rule_width =
        std::max(rule_width, std::min(rule_cell(row, plan.locations).size(), kWidestColumn));
    origin_width = std::max(origin_width, std::min(row.origin.text().size(), kWidestColumn));
  }
  std::string text;
  for (const char* area : {"fs", "network", "env", "resources", "process"}) {
    text += fmt::format("{:{}}  {:{}}  enforced by\n", area, rule_width + 2, "from", origin_width);
    for (const plan::Row& row : plan.explanation.rows) {
      if (row.area != area) continue;
      text += fmt::format("  {:{}}  {:{}}  {}\n", rule_cell(row, plan.locations), rule_width,
                          printable(row.origin.text()), origin_width, printable(row.mechanism));
    }
    text += "\n";
  }
  for (const plan::Notice& notice : plan.explanation.notices)
    text += "Note: " + printable(notice.text) + "\n";
  for (const host::LeftBehind& item : plan.explanation.left_behind) {
    text += "Left behind: " + printable(item.what);
    text += (item.fix.empty() ? "" : "; to bring it along: " + printable(item.fix)) + "\n";
  }
  for (const std::string& gap : plan.explanation.known_gaps) text += "Known gap: " + gap + "\n";
  return text;
}

int explain_request(Request request) {
  run::find_stored_image(request.policy, request.locations);
  const plan::Plan plan =
      workspace::cover_secrets(run::make_plan(request.policy, request.locations, {})).plan;
  if (!request.command.empty()) return explain_one(plan, request.command.front(), request.json);
  print_output(request.json ? record::to_json(plan).indented() + "\n" : as_table(plan));
  return 0;
}

}  // namespace

int explain_main(const Words& words) {
  const Arguments arguments = parse_arguments(
      {.synopsis = "corral explain [FLAGS] [PATH|HOST]",
       .summary = "Show each rule and what enforces it, or say yes or no for one path or host.",
       .flags = run_flags(),
       .max_operands = 1},
      words);
  Request request = make_request(arguments);
  request.command = arguments.operands;
  return explain_request(request);
}

}  // namespace corral::cli
