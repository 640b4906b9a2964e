#include "run/control/questions.h"

#include <algorithm>

#include "record/scrub.h"

namespace corral::run {
namespace {

bool covers(const policy::NetworkRule& rule, const std::string& host, std::uint16_t port) {
  return port == 0 ? rule.matches_host(host) : rule.matches(host, port);
}

// The rule that a yes adds, or nothing if no rule can name just this host. A lookup and the web's
// two ports share one, so that a download is one question.
std::optional<std::string> rule_to_offer(const std::string& host, std::uint16_t port) {
  if (!record::is_plain_host(host)) return std::nullopt;
  const bool is_web = port == 0 || port == 80 || port == 443;
  std::string text = host.find(':') == std::string::npos ? host : "[" + host + "]";
  if (!is_web || host == "localhost" || IpAddress::parse(host)) text += ":" + std::to_string(port);
  try {
    if (covers(policy::parse_network_rule(text, {}), host, port)) return text;
  } catch (const Error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

bool Questions::ask(const std::string& host, std::uint16_t port, Answer answer) {
  const std::optional<std::string> rule = rule_to_offer(host, port);
  const auto same = std::ranges::find(open_, rule.value_or(""), &Question::rule);
  const bool is_new = same == open_.end();
  const bool has_room =
      is_new ? open_.size() < kMaxHosts : same->answers.size() < kMaxAskersOfAHost;
  const auto refuses = [&](const policy::NetworkRule& refused) {
    return covers(refused, host, port);
  };
  if (!rule || !has_room || std::ranges::any_of(refused_, refuses)) {
    answer(false);
    return false;
  }
  if (is_new) {
    const auto expire = [this, text = *rule] {
      close_where([&](const Question& question) { return question.rule == text; }, false);
    };
    open_.push_back({*rule,
                     host,
                     port,
                     EventLoop::Clock::now() + patience_,
                     {},
                     loop_.after(patience_, expire)});
  }
  (is_new ? open_.back() : *same).answers.push_back(std::move(answer));
  return is_new;
}

void Questions::settle(const policy::NetworkRule& rule, bool allowed) {
  if (!allowed) refused_.push_back(rule);
  close_where([&](const Question& question) { return covers(rule, question.host, question.port); },
              allowed);
}

// The answers are given last, as one may ask again.
void Questions::close_where(const std::function<bool(const Question&)>& chosen, bool allowed) {
  std::list<Question> closed;
  for (auto next = open_.begin(); next != open_.end();) {
    const auto question = next++;
    if (chosen(*question)) closed.splice(closed.end(), open_, question);
  }
  for (const Question& question : closed) {
    for (const Answer& answer : question.answers) answer(allowed);
  }
}

std::vector<WaitingHost> Questions::waiting() const {
  std::vector<WaitingHost> hosts;
  for (const Question& question : open_) {
    const auto left =
        std::chrono::ceil<std::chrono::seconds>(question.due - EventLoop::Clock::now());
    hosts.push_back(
        {question.rule, static_cast<std::uint64_t>(std::max<std::int64_t>(left.count(), 0))});
  }
  return hosts;
}

}  // namespace corral::run
