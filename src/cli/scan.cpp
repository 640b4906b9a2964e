#include "workspace/scan/scan.h"

#include <fmt/format.h>

#include "base/json.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/dialogue.h"
#include "host/find_locations.h"

namespace corral::cli {
namespace {

std::vector<std::string> named_for_scan(const Words& operands, const host::Locations& locations) {
  std::vector<std::string> paths;
  for (const std::string& operand : operands) {
    const ResolvedPath where = resolve(path_from(locations.current, operand));
    if (where.kind == FileKind::Missing) {
      throw Error(operand + " does not exist", {{"to scan the whole project", "corral scan"}});
    }
    paths.push_back(where.path);
  }
  return paths;
}

std::string scan_as_json(const workspace::ScanResult& result) {
  Json findings = Json::array();
  for (const workspace::FoundSecret& secret : result.found) {
    findings.push(Json::object({{"path", secret.path},
                                {"line", secret.line > 0 ? Json(secret.line) : Json()},
                                {"kind", secret.kind}}));
  }
  Json json =
      Json::object({{"version", 1}, {"files", result.files}, {"complete", result.is_whole}});
  return json.set("findings", std::move(findings)).set("unread", result.unread).indented() + "\n";
}

}  // namespace

int scan_main(const Words& words) {
  const Arguments arguments = parse_arguments(
      {.synopsis = "corral scan [FLAGS] [PATH...]",
       .summary = "Find .env files, private keys and tokens. It never shows a value, and exits 1 "
                  "on a find.",
       .flags = {{"--all", "", "Also look among installed packages, as in node_modules"},
                 {"--json", "", "Report as JSON"},
                 {"--quiet", "", "Print no summary"}},
       .max_operands = words.size()},
      words);
  const host::Locations locations = host::find_locations();
  workspace::ScanRequest request =
      arguments.operands.empty()
          ? workspace::request_for_project(locations.project)
          : workspace::ScanRequest{named_for_scan(arguments.operands, locations)};
  request.with_dependencies = arguments.has("--all");
  const workspace::ScanResult result = workspace::scan_for_secrets(request);
  if (arguments.has("--json")) {
    print_output(scan_as_json(result));
  } else {
    std::string text;
    for (const workspace::FoundSecret& secret : result.found)
      text += workspace::describe_secret(secret, locations.current) + "\n";
    print_output(text);
    for (const std::string& path : result.unread) report("cannot read " + path);
    if (!result.is_whole) report("the scan stopped here: name fewer folders to see the rest");
    if (!arguments.has("--quiet")) {
      report(fmt::format("scanned {}, and found {}", count_of(result.files, "file"),
                         result.found.size()));
    }
  }
  if (!result.found.empty()) return 1;
  return result.unread.empty() ? 0 : kExitRefused;
}

}  // namespace corral::cli
