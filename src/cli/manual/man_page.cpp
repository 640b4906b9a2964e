#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "cli/manual/manual.h"
#include "policy/agents.h"

namespace corral::cli {
namespace {

constexpr std::string_view kManDescription = R"(.SH DESCRIPTION
With no policy the command can write its project, read the system and the user's toolchains,
and keep caches in a home of its own.
It sees nothing else and has no network, though an agent reaches its own API.
A policy or a flag grants more, or takes more away.
What they say is enforced, or corral refuses to start and names the fix.
)";

constexpr std::string_view kManEnding = R"(.SH EXIT STATUS
That of the command, or else:
.TP
124
The run reached its timeout.
.TP
125
corral refused to start, or failed.
.TP
126, 127
The command cannot be run, or was not found.
.TP
128+N
Signal N ended the command.
.SH FILES
.TP
.IR corral.yaml ", " egg.yaml
The project's policy.
Until
.B corral trust
has recorded it, it may only narrow the sandbox.
.TP
.I $XDG_CONFIG_HOME/corral/config.yaml
The user's policy, which lies under the project's.
.TP
.I $XDG_STATE_HOME/corral
Records of runs, private homes and trust.
.SH SEE ALSO
The manual in
.IR share/doc/corral ,
beside this program's
.I bin
folder.
Start with
.IR guide.md .
)";

// Lines of text that roff prints as they are.
std::string roff(std::string_view text) {
  std::string escaped;
  for (const std::string_view line : split(text, '\n')) {
    escaped += "\\&";
    for (const char letter : trim(line)) {
      constexpr std::string_view kSpecial = "\\-'`~^";
      constexpr std::array kEscapes = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ti", "\\(ha"};
      const std::size_t at = kSpecial.find(letter);
      escaped += at == std::string_view::npos ? std::string(1, letter) : kEscapes.at(at);
    }
    escaped += '\n';
  }
  return escaped;
}

std::string roff_flag(const FlagHelp& flag) {
  const std::string names = flag.short_name + (flag.short_name.empty() ? "" : ", ") + flag.name;
  return ".TP\n.B " + roff(names + " " + flag.value) + roff(flag.meaning);
}

std::string roff_examples(const CommandHelp& help) {
  std::string text;
  for (const Example& example : examples_for(help.synopsis)) {
    text += ".PP\n" + roff(std::string(example.meaning) + ":") + ".RS\n.nf\n" + roff(example.line) +
            ".fi\n.RE\n";
  }
  return text;
}

// A command that takes the flags of a run is not made to repeat them.
std::string roff_command(const CommandHelp& help, const CommandHelp& top) {
  const auto is_common = [&](const FlagHelp& flag) {
    return std::ranges::count(top.flags, flag.meaning, &FlagHelp::meaning) > 0;
  };
  const bool takes_policy = std::ranges::count(help.flags, "--policy", &FlagHelp::name) > 0;
  std::string text = ".SS " + roff(help.name) + ".nf\n" + roff(help.synopsis) + ".fi\n.PP\n" +
                     roff(help.summary) + (takes_policy ? "It takes the FLAGS above.\n" : "");
  for (const FlagHelp& flag : help.flags) {
    if (flag.name != "--help" && !(takes_policy && is_common(flag))) text += roff_flag(flag);
  }
  if (!help.footer.empty()) text += ".PP\n.nf\n" + roff(help.footer) + ".fi\n";
  return text + roff_examples(help);
}

}  // namespace

std::string man_page(const Manual& manual) {
  const policy::Names agents = policy::agent_names();
  std::string text = fmt::format(".TH CORRAL 1 \"\" \"corral {}\"\n.nh\n.ad l\n", manual.version);
  text += ".SH NAME\ncorral \\- run a coding agent, or any command, in a sandbox\n";
  text += ".SH SYNOPSIS\n.nf\n" + roff(manual.top.synopsis) + ".fi\n";
  text += kManDescription;
  text += ".PP\n" + roff("AGENT is one of " + join({agents.begin(), agents.end()}, ", ") + ".");
  text += ".SH FLAGS\n";
  for (const FlagHelp& flag : manual.top.flags) text += roff_flag(flag);
  text += ".SH COMMANDS\n";
  for (const CommandHelp& help : manual.commands) text += roff_command(help, manual.top);
  return text.append(".SH EXAMPLES\n").append(roff_examples(manual.top)).append(kManEnding);
}

}  // namespace corral::cli
