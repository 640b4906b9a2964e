#include "workspace/scan/scan.h"

#include <fmt/core.h>

#include "base/json.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/dialogue.h"
#include "host/find_places.h"

namespace corral {
namespace {

std::vector<std::string> named_for_scan(const Words& operands, const Places& places) {
  std::vector<std::string> paths;
  for (const std::string& operand : operands) {
    const ResolvedPath where = resolve(path_from(places.current, operand));
    if (where.kind == FileKind::Missing) {
      throw Error(operand + " does not exist", {{"to scan the whole project", "corral scan"}});
    }
    paths.push_back(where.path);
  }
  return paths;
}

std::string scan_as_json(const ScanResult& result) {
  Json findings = Json::array();
  for (const FoundSecret& secret : result.found) {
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
  const Places places = find_places();
  ScanRequest request = arguments.operands.empty()
                            ? request_for_project(places.project)
                            : ScanRequest{named_for_scan(arguments.operands, places)};
  request.with_dependencies = arguments.has("--all");
  const ScanResult result = scan_for_secrets(request);
  if (arguments.has("--json")) {
    print_output(scan_as_json(result));
  } else {
    std::string text;
    for (const FoundSecret& secret : result.found)
      text += describe_secret(secret, places.current) + "\n";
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

}  // namespace corral
