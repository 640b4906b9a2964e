#include "network/secrets/vault.h"

#include <algorithm>

#include "base/report.h"
#include "base/text.h"
#include "network/secrets/cloud_login.h"
#include "protocol/scrubber.h"

namespace corral::network {
namespace {

// So that the sandbox cannot make the host run the command in a loop.
constexpr std::chrono::seconds kRenewalPause(2);

constexpr int kMostRenewalsAtOnce = 8;
constexpr std::size_t kMaxEarlierTokens = 16;
constexpr std::size_t kMaxEarlierBytes = 20000;  // they must fit one message with the current one

void remember(std::vector<std::string>& earlier, const std::string& value) {
  earlier.push_back(value);
  while (earlier.size() > kMaxEarlierTokens || join(earlier, "").size() > kMaxEarlierBytes) {
    earlier.erase(earlier.begin());
  }
}

bool is_absent(const policy::Secret& secret, const host::Environment& host) {
  if (!secret.optional || secret.source != policy::Secret::Source::Variable) return false;
  const auto variable = host.find(secret.words.at(0));
  return variable == host.end() || trim(variable->second).empty();
}

bool is_for(const Holding& holding, const protocol::HostPort& target) {
  return std::ranges::any_of(holding.hosts, [&](const policy::NetworkRule& rule) {
    return rule.matches(target.host, target.port);
  });
}

// None if some rule for the target takes every request.
std::vector<protocol::wire::RequestRule> requests_for(const Holding& holding,
                                                      const protocol::HostPort& target) {
  std::vector<protocol::wire::RequestRule> rules;
  for (const policy::NetworkRule& rule : holding.hosts) {
    if (!rule.matches(target.host, target.port)) continue;
    if (rule.methods.empty() && rule.paths.empty()) return {};
    rules.push_back({rule.methods, rule.paths});
  }
  return rules;
}

Holding holding_for(const SecretSource& source) {
  const policy::Secret& secret = source.secret();
  const Token expired{"", std::chrono::system_clock::time_point()};
  Holding holding{.placeholder = policy::placeholder_for(secret.name),
                  .variables = {secret.name},
                  .hosts = secret.hosts,
                  .token = secret.on_demand ? expired : source.read(true),
                  .plain_http = secret.plain_http,
                  .signs_for_aws = secret.form == policy::Secret::Form::AwsKeys};
  if (secret.source == policy::Secret::Source::Command || secret.on_demand ||
      secret.lifetime.count() > 0 || !token_host_of(secret.form).empty()) {
    holding.renew = [source](const Token& /*stale*/) { return source.read(false); };
    holding.abandon = [source] { source.abandon(); };
  }
  return holding;
}

}  // namespace

Vault::Vault(const plan::NetworkSpec& spec, const host::Environment& host,
             const host::Locations& locations, EventLoop& loop)
    : workers_(loop, kMostRenewalsAtOnce) {
  for (const policy::Secret& secret : spec.secrets) {
    if (is_absent(secret, host)) continue;
    refuse_denied_token_host(secret, spec.rules);
    add(holding_for(SecretSource(secret, host, locations, WritablePaths(spec, locations))));
  }
}

Vault::~Vault() {
  for (const Entry& entry : entries_) {
    if (entry.abandon) entry.abandon();
  }
}

host::Environment Vault::placeholders(const host::Environment& passed) const {
  host::Environment variables;
  for (const Entry& entry : entries_) {
    const std::string& value = entry.token.value;
    if (value.size() < protocol::Scrubber::kShortestSecret) continue;
    for (const auto& [name, original] : passed) {
      if (original.find(value) == std::string::npos) continue;
      std::string& text = variables.try_emplace(name, original).first->second;
      for (std::size_t at = 0; (at = text.find(value, at)) != std::string::npos;
           at += entry.placeholder.size()) {
        text.replace(at, value.size(), entry.placeholder);
      }
    }
  }
  for (const Entry& entry : entries_) {
    for (const std::string& name : entry.variables) variables[name] = entry.placeholder;
  }
  return variables;
}

std::vector<policy::NetworkRule> Vault::hosts() const {
  std::vector<policy::NetworkRule> all;
  for (const Entry& entry : entries_) {
    std::ranges::copy(entry.hosts, std::back_inserter(all));
  }
  for (const OwnUrl& url : own_urls_) all.push_back(url.host);
  return all;
}

std::vector<std::string> Vault::placeholders_for(const protocol::HostPort& target) const {
  std::vector<std::string> found;
  for (const Entry& entry : entries_) {
    if (is_for(entry, target)) found.push_back(entry.placeholder);
  }
  return found;
}

std::vector<protocol::wire::SecretUse> Vault::uses_for(const protocol::HostPort& target,
                                                       bool is_private) const {
  std::vector<protocol::wire::SecretUse> uses;
  for (const Entry& entry : entries_) {
    if (!is_for(entry, target)) continue;
    uses.push_back({entry.placeholder, requests_for(entry, target), entry.plain_http && is_private,
                    entry.signs_for_aws});
  }
  return uses;
}

bool Vault::renews_for(const protocol::HostPort& target) const {
  return std::ranges::any_of(
      entries_, [&](const Entry& entry) { return entry.renew && is_for(entry, target); });
}

std::vector<std::string> Vault::own_paths_for(const protocol::HostPort& target) const {
  std::vector<std::string> paths;
  for (const OwnUrl& url : own_urls_) {
    if (url.host.matches(target.host, target.port)) paths.push_back(url.path);
  }
  return paths;
}

bool Vault::serve(const protocol::HostPort& target, const protocol::wire::OwnRequest& request,
                  const Reply& reply) {
  const auto found = std::ranges::find_if(own_urls_, [&](const OwnUrl& url) {
    return url.path == request.path && url.host.matches(target.host, target.port);
  });
  if (found != own_urls_.end()) found->serve(request, reply);
  return found != own_urls_.end();
}

bool Vault::holds(const std::string& placeholder) const {
  return std::ranges::count(entries_, placeholder, &Entry::placeholder) > 0;
}

void Vault::put(const std::string& placeholder, Token token) {
  take_renewal(entry_for(placeholder), std::move(token), "");
}

Vault::Entry& Vault::entry_for(const std::string& placeholder) {
  const auto found = std::ranges::find(entries_, placeholder, &Entry::placeholder);
  if (found == entries_.end()) throw Error("no secret has the placeholder " + placeholder);
  return *found;
}

void Vault::fetch(const std::string& placeholder, Deliver deliver) {
  Entry& entry = entry_for(placeholder);
  const auto& expires = entry.token.expires;
  const bool stale =
      entry.rejected || (expires && *expires - kRenewAhead < std::chrono::system_clock::now());
  if (!stale || !entry.renew || EventLoop::Clock::now() < entry.next_renewal) {
    return deliver(entry.current());
  }
  entry.waiting.push_back(std::move(deliver));
  if (entry.waiting.size() == 1) renew(entry);
}

void Vault::note_rejected(const std::string& placeholder, std::uint32_t generation) {
  Entry& entry = entry_for(placeholder);
  if (generation == entry.generation) entry.rejected = true;
}

void Vault::renew(Entry& entry) {
  const bool started =
      workers_.run([&entry, next = entry.renew, stale = entry.token]() -> EventLoop::Handler {
        try {
          return [&entry, token = next(stale)] { take_renewal(entry, token, ""); };
        } catch (const Error& error) {
          return
              [&entry, why = std::string(error.what())] { take_renewal(entry, std::nullopt, why); };
        }
      });
  if (!started) take_renewal(entry, std::nullopt, "no thread can be started to renew a secret");
}

void Vault::take_renewal(Entry& entry, std::optional<Token> token, const std::string& failure) {
  if (!token && !entry.failing) report(failure);
  entry.failing = !token;
  entry.next_renewal = EventLoop::Clock::now() + kRenewalPause;
  if (token) {
    if (!entry.token.value.empty() && token->value != entry.token.value) {
      remember(entry.earlier, entry.token.value);
    }
    entry.token = std::move(*token);
    entry.rejected = false;
    ++entry.generation;
  }
  for (const Deliver& deliver : std::exchange(entry.waiting, {})) {
    deliver(entry.current());
  }
}

}  // namespace corral::network
