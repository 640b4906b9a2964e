#include <fmt/format.h>

#include "agent/own_sandbox.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/agent_profile.h"

namespace corral::agent {
namespace {

constexpr std::string_view kScript = R"(#!/bin/sh
# corral writes this file afresh at each launch. It starts the agent with its own sandbox off.
name={name} project={project} real= flag=
IFS=:
for folder in $PATH; do
  if [ -x "$folder/$name" ] && ! [ "$folder/$name" -ef "$0" ]; then real=$folder/$name; break; fi
done
unset IFS
[ -n "$real" ] || {{ echo "$name: not found" >&2; exit 127; }}
# The sandbox cannot be narrowed from within.
stay_read_only() {{
  [ -w "$project" ] || return 0
  echo "corral: $name cannot be made read-only from inside a sandbox that can write" >&2
  echo "  start the run with:  --workspace readonly" >&2
  exit 125
}}
refuse_permissions() {{
  echo "corral: a permission profile of $name cannot be enforced from inside a sandbox" >&2
  echo "  start it from outside:  corral $name" >&2
  exit 125
}}
for word do
  shift
  case $flag,$word in
    --,*) ;;{cases}
  esac
  set -- "$@" "$word"
  [ "$flag" = -- ] || flag=$word
done
exec "$real" {arguments} "$@"
)";

constexpr std::string_view kCodexCases = R"(
    -s,read-only | --sandbox,read-only) stay_read_only; word=danger-full-access ;;
    -s,workspace-write | --sandbox,workspace-write) word=danger-full-access ;;
    *,-sread-only | *,--sandbox=read-only) stay_read_only; word=-sdanger-full-access ;;
    *,-sworkspace-write | *,--sandbox=workspace-write) word=-sdanger-full-access ;;
    -c,sandbox_mode* | --config,sandbox_mode* | -c,default_permissions=* | --config,default_permissions=*)
      case $word in
        *read-only*) stay_read_only ;;
        sandbox_mode* | *:workspace* | *:danger-full-access*) ;;
        *) refuse_permissions ;;
      esac
      word=sandbox_mode=danger-full-access ;;
    -p,* | --profile,* | *,--profile=* | *,-p?*)
      profile=${word#*=}
      profile=${CODEX_HOME:-$HOME/.codex}/${profile#-p}.config.toml
      grep -qs '^[^#]*read-only' "$profile" && stay_read_only
      grep -qs '^[^#]*default_permissions[^=]*= *.[^:]*$' "$profile" && refuse_permissions ;;
    *,--approve-for-me) word=--config=approvals_reviewer=auto_review ;;)";

std::string_view cases_for(std::string_view program) {
  if (program == "codex") return kCodexCases;
  if (program == "copilot") return "\n    *,--sandbox) word=--no-sandbox ;;";
  if (program == "cursor-agent") return "\n    --sandbox,enabled) word=disabled ;;";
  return "";
}

}  // namespace

std::string inner_launcher(const policy::Agent& agent, const host::Locations& locations) {
  const std::string_view program = name_of(agent.profile->program);
  if (cases_for(program).empty() && program != "claude") return "";
  std::vector<std::string> arguments;
  for (const std::string& word : agent.profile->arguments) arguments.push_back(shell_quote(word));
  return fmt::format(kScript, fmt::arg("name", shell_quote(program)),
                     fmt::arg("project", shell_quote(locations.project)),
                     fmt::arg("cases", cases_for(program)),
                     fmt::arg("arguments", join(arguments, " ")));
}

}  // namespace corral::agent
