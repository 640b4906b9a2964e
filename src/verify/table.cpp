#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/json.h"
#include "base/text.h"
#include "verify/verify.h"

namespace corral::verify {
namespace {

struct ResultWords {
  Result result;
  const char* name;
  const char* shown;
};

// What needs attention comes last, next to the prompt.
constexpr auto kResultWords = std::to_array<ResultWords>({
    {Result::Held, "held", "held"},
    {Result::Inconclusive, "inconclusive", "inconclusive"},
    {Result::Opened, "opened", "opened by your policy"},
    {Result::Breached, "breached", "BREACHED"},
});

}  // namespace

std::size_t Verification::count(Result result) const {
  return std::ranges::count(findings, result, &ProbeFinding::result);
}

std::string as_table(const Verification& verification) {
  std::size_t width = 0;
  for (const ProbeFinding& finding : verification.findings) {
    width = std::max(width, printable(finding.probe.constraint).size());
  }
  std::string text =
      fmt::format("    {:{}}  {:4}  {}\n", "CONSTRAINT", width, "RESULT", "MECHANISM");
  std::vector<std::string> totals;
  for (const ResultWords& words : kResultWords) {
    const std::size_t count = verification.count(words.result);
    totals.push_back(fmt::format("{} {}", count, lowercase(words.shown)));
    for (const ProbeFinding& finding : verification.findings) {
      if (finding.result != words.result) continue;
      const Probe& probe = finding.probe;
      const bool is_settled = words.result == Result::Held || words.result == Result::Breached;
      text +=
          fmt::format("{:2}  {:{}}  {:6}  {}\n", probe.threat, printable(probe.constraint), width,
                      words.shown, printable(is_settled ? probe.mechanism : finding.detail));
    }
    if (count > 0) text += "\n";
  }
  for (const std::string& note : verification.notes) text += "note: " + printable(note) + "\n";
  return text + fmt::format("{} probes: {}\n", verification.findings.size(), join(totals, ", "));
}

std::string as_json(const Verification& verification) {
  Json summary = Json::object();
  for (const ResultWords& words : kResultWords) {
    summary.set(words.name, verification.count(words.result));
  }
  Json probes = Json::array();
  for (const ProbeFinding& finding : verification.findings) {
    probes.push(Json::object(
        {{"id", finding.probe.id},
         {"threat", finding.probe.threat},
         {"constraint", finding.probe.constraint},
         {"result", std::ranges::find(kResultWords, finding.result, &ResultWords::result)->name},
         {"mechanism", finding.probe.mechanism},
         {"detail", finding.detail}}));
  }
  const Json whole = Json::object(
      {{"version", 1}, {"summary", summary}, {"notes", verification.notes}, {"probes", probes}});
  return whole.indented() + "\n";
}

}  // namespace corral::verify
