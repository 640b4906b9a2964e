#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/fd.h"
#include "base/report.h"
#include "base/text.h"
#include "cli/commands.h"
#include "host/make_plan.h"
#include "plan/seatbelt/profile.h"
#include "policy/suggest.h"

namespace corral {
namespace {

std::string export_seatbelt(const Request& request) {
  const Plan plan = make_plan(request.policy, request.places, request.command, Platform::Macos);
  for (const Notice& notice : plan.notices) {
    if (notice.weakens || !request.quiet) report(notice.text);
  }
  return seatbelt_profile(plan);
}

struct ExportFormat {
  std::string_view name;
  std::string_view summary;
  std::string (*write)(const Request&);
};

constexpr auto kExportFormats = std::to_array<ExportFormat>({
    {"seatbelt", "The profile that confines a run on macOS", export_seatbelt},
});

const ExportFormat& find_export_format(const Words& operands) {
  Names names;
  for (const ExportFormat& format : kExportFormats) {
    if (!operands.empty() && format.name == lowercase(operands.front())) return format;
    names.push_back(format.name);
  }
  if (operands.empty()) throw Error("name a format", {{"for example", "corral export seatbelt"}});
  throw Error("unknown format " + in_quotes(operands.front()), {suggest(operands.front(), names)});
}

}  // namespace

int export_main(const Words& words) {
  std::string formats = "Formats:\n";
  for (const ExportFormat& format : kExportFormats) {
    formats += fmt::format("  {:12}{}\n", format.name, format.summary);
  }
  const Arguments arguments =
      parse_arguments({.synopsis = "corral export FORMAT [FLAGS] [-- COMMAND...]",
                       .summary = "Print this policy in another system's terms.",
                       .flags = run_flags(),
                       .max_operands = words.size(),
                       .footer = formats},
                      words);
  const ExportFormat& format = find_export_format(arguments.operands);
  const Request request =
      make_request(arguments, {arguments.operands.begin() + 1, arguments.operands.end()});
  if (!write_all(STDOUT_FILENO, format.write(request))) throw_errno("write to standard output");
  return 0;
}

}  // namespace corral
