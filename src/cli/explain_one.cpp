#include "cli/explain_one.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json.h"
#include "base/path.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/text.h"
#include "cli/dialogue.h"
#include "cli/proposal.h"
#include "host/guard_list.h"
#include "network/dialer/network_acl.h"
#include "network/dialer/special_addresses.h"
#include "plan/staging.h"
#include "plan/visibility.h"
#include "policy/floor.h"
#include "policy/presets.h"

namespace corral::cli {
namespace {

struct PathVerdict {
  std::string_view kind;  // "path" or "host"
  std::string subject;
  std::string_view access;  // none, read, write; none, some, all
  std::string sentence;     // what follows the subject
  std::string rule;
  std::string mechanism;
  std::string fix;
  std::vector<std::string> notes;
  bool is_masked = false;

  [[nodiscard]] bool is_yes() const { return access != "none"; }
};

std::string grant_flag(const plan::Visibility& seen, FileKind kind) {
  const char* flag = seen.kind == plan::Visibility::Kind::ReadOnly ? "--rw " : "--ro ";
  if (kind == FileKind::Socket) flag = "--socket ";
  if (kind == FileKind::Device) flag = "--device ";
  return flag + shell_quote(seen.path);
}

// A socket or a device within a grant is seen there, and still cannot be used.
bool is_only_seen(const plan::Visibility& seen, FileKind kind) {
  return seen.shows_the_hosts() && (kind == FileKind::Socket || kind == FileKind::Device) &&
         seen.mount->kind != plan::Mount::Kind::Socket &&
         seen.mount->kind != plan::Mount::Kind::Device;
}

std::string sentence_for(const plan::Visibility& seen, const host::Locations& locations) {
  switch (seen.kind) {
    case plan::Visibility::Kind::Absent:
      return "is not in the sandbox, as no rule grants it";
    case plan::Visibility::Kind::Private:
      return fmt::format("of the host is not in the sandbox, which has a {} of its own",
                         seen.mount->path == locations.home ? "home" : seen.mount->path);
    case plan::Visibility::Kind::Denied:
      return "is denied";
    case plan::Visibility::Kind::Masked:
      return "can be read, but without its credentials";
    case plan::Visibility::Kind::ReadOnly:
      return "can be read, but not written";
    default:
      return "can be read and written";
  }
}

void advise_on_path(const plan::Plan& plan, const plan::Visibility& seen, FileKind kind,
                    PathVerdict& answer) {
  const bool is_own = seen.row != nullptr && (seen.row->origin.source == "corral's own" ||
                                              policy::is_of_floor(seen.row->origin));
  const bool is_kernels = is_within(seen.path, "/proc") || is_within(seen.path, "/dev/pts");
  const bool can_be_granted = !is_own && !is_kernels &&
                              !is_within(seen.path, plan.locations.state) && seen.path != "/" &&
                              seen.path != "/dev";
  if (answer.access == "write" || !can_be_granted) return;
  if (kind == FileKind::Missing) {
    answer.notes.emplace_back("it does not exist on the host");
    return;
  }
  answer.fix = grant_flag(seen, kind);
  if (answer.is_yes()) return;
  if (const auto store = credentials_at(plan, seen.path)) {
    answer.notes.push_back(
        fmt::format("{} may hold credentials", abbreviate(*store, plan.locations.home)));
  }
}

void note_where_writes_go(const plan::Plan& plan, const plan::Visibility& seen,
                          PathVerdict& answer) {
  const std::string& project = plan.locations.project;
  if (seen.mount->kind == plan::Mount::Kind::Installable) {
    answer.notes.emplace_back(
        "under --sudo, changes go to the project's layer and not to the host");
  } else if (plan::staged_around(plan.launch, seen.path) != nullptr) {
    answer.notes.emplace_back("changes wait for corral apply");
  } else if (seen.path != project && is_within(seen.path, project) &&
             host::is_guarded(relative_to(seen.path, project))) {
    answer.notes.emplace_back("the name is guarded: a change there waits for corral apply");
  }
}

PathVerdict explain_path(const plan::Plan& plan, const std::string& path) {
  const ResolvedPath where = resolve(path);
  const plan::Visibility seen = plan::visibility_of(plan, path, where);
  PathVerdict answer{"path", normalise(path), "none", sentence_for(seen, plan.locations)};
  if (is_only_seen(seen, where.kind)) {
    answer.sentence = "can be seen, but a socket or a device must be granted by name";
  } else if (seen.kind >= plan::Visibility::Kind::Masked) {
    answer.access = seen.kind == plan::Visibility::Kind::Writable ? "write" : "read";
  }
  answer.is_masked = seen.kind == plan::Visibility::Kind::Masked;
  if (seen.path != answer.subject) {
    answer.notes.push_back("it leads to " + abbreviate(seen.path, plan.locations.home));
  }
  if (seen.row != nullptr) {
    answer.rule = plan::cite_row(*seen.row, plan.locations);
    answer.mechanism = seen.row->mechanism;
  }
  if (answer.access == "write") note_where_writes_go(plan, seen, answer);
  const policy::FileRule* glob = plan::deny_glob_over(plan.workspace.scan, seen.path);
  if (glob != nullptr && where.kind == FileKind::Missing && answer.is_yes()) {
    answer.notes.push_back(
        fmt::format("once the host makes it, the glob of {} covers it", glob->origin.text()));
  }
  advise_on_path(plan, seen, where.kind, answer);
  return answer;
}

network::Verdict judge_without_lookup(const network::NetworkAcl& rules,
                                      const protocol::HostPort& target) {
  network::Verdict verdict = rules.judge(target);
  const std::optional<IpAddress> address = IpAddress::parse(target.host);
  if (!verdict.allowed() || !address) return verdict;
  return rules.judge_address(target, *address, network::special_use(*address));
}

PathVerdict explain_host(const plan::Plan& plan, const protocol::HostPort& target) {
  const network::NetworkAcl rules(plan.network.rules);
  const network::Verdict verdict = judge_without_lookup(rules, target);
  PathVerdict answer{"host", target.text(), "none", "is blocked: " + verdict.reason, verdict.rule,
                     "",     verdict.fix};
  if (verdict.kind == network::Verdict::Kind::Unknown && plan.network.ask.value) {
    answer.notes.emplace_back("under --ask, you would be asked");
  }
  if (target.host == "localhost") {
    answer.notes.emplace_back("this is the host's; the sandbox can always reach its own");
  }
  if (verdict.kind == network::Verdict::Kind::Unknown && protocol::is_web_port(target.port)) {
    const std::optional<std::string> preset =
        policy::preset_for_host(target.host, plan.network.rules);
    if (preset) answer.fix = "--allow preset:" + *preset;
  }
  if (!verdict.allowed()) return answer;
  std::vector<std::string> limits;
  for (const protocol::wire::RequestRule& rule : rules.request_rules(target, false)) {
    limits.push_back(rule.text);
  }
  answer.access = limits.empty() ? "all" : "some";
  answer.sentence = limits.empty() ? "can be reached" : "can be reached, with these requests only";
  if (!limits.empty()) answer.rule = join(limits, "; ");
  const bool may_be_private = std::ranges::any_of(plan.network.rules.allow, [&](const auto& rule) {
    return rule.allow_private && rule.matches(target.host, target.port);
  });
  if (!may_be_private && target.host != "localhost" && !IpAddress::parse(target.host)) {
    answer.notes.emplace_back("the name was not looked up: it must lead to a public address");
  }
  return answer;
}

// HOST, HOST:PORT or a URL. A word with no dot or port is not one, but for localhost.
std::optional<protocol::HostPort> as_host(std::string_view word) {
  const std::size_t scheme = word.find("://");
  const std::uint16_t usual_port = lowercase(word).starts_with("http://") ? 80 : 443;
  if (scheme != std::string_view::npos) word.remove_prefix(scheme + 3);
  word = word.substr(0, word.find_first_of("/?#"));
  if (scheme != std::string_view::npos) word.remove_prefix(word.rfind('@') + 1);
  std::optional<protocol::HostPort> target = protocol::HostPort::parse(word);
  if (!target && scheme != std::string_view::npos) {
    throw Error("the URL names no host", {{"for example", "corral explain https://example.com/"}});
  }
  const bool is_bare = scheme == std::string_view::npos && word != "localhost" &&
                       word.find_first_of(".:") == std::string_view::npos;
  if (!target || is_bare) return std::nullopt;
  if (target->port == 0) target->port = usual_port;
  return target;
}

PathVerdict explain_subject(const plan::Plan& plan, const std::string& word) {
  const host::Locations& locations = plan.locations;
  if (word.empty()) throw Error("the path or host is an empty word");
  if (word.starts_with('/')) return explain_path(plan, word);
  if (word == "~" || word.starts_with("~/"))
    return explain_path(plan, locations.home + word.substr(1));
  const std::string first = join_path(locations.current, word.substr(0, word.find('/')));
  const bool is_file = word.starts_with('.') || resolve(first).kind != FileKind::Missing;
  const std::optional<protocol::HostPort> target = is_file ? std::nullopt : as_host(word);
  return target ? explain_host(plan, *target)
                : explain_path(plan, join_path(locations.current, word));
}

std::string explanation_in_words(const PathVerdict& answer, const host::Locations& locations) {
  const std::string subject = answer.kind == "host" ? "the host " + answer.subject
                                                    : abbreviate(answer.subject, locations.home);
  std::string text = fmt::format("{}: {} {}\n", answer.is_yes() ? "yes" : "no", printable(subject),
                                 printable(answer.sentence));
  const auto add = [&](std::string_view label, const std::string& value) {
    if (!value.empty()) text += fmt::format("  {:14}{}\n", label, printable(value));
  };
  add("rule:", answer.rule);
  add("enforced by:", answer.mechanism);
  add(answer.is_yes() && !answer.is_masked ? "to write:" : "to allow:", answer.fix);
  for (const std::string& note : answer.notes) add("note:", note);
  return text;
}

Json explanation_as_json(const PathVerdict& answer) {
  return Json::object({{"version", 1},
                       {answer.kind, answer.subject},
                       {"allowed", answer.is_yes()},
                       {"access", answer.access},
                       {"masked", answer.is_masked},
                       {"reason", answer.sentence},
                       {"rule", answer.rule},
                       {"fix", answer.fix},
                       {"notes", answer.notes}});
}

}  // namespace

int explain_one(const plan::Plan& plan, const std::string& subject, bool json) {
  const PathVerdict answer = explain_subject(plan, subject);
  print_output(json ? explanation_as_json(answer).indented() + "\n"
                    : explanation_in_words(answer, plan.locations));
  return answer.is_yes() ? 0 : 1;
}

}  // namespace corral::cli
