#include "network/secrets/vault.h"

#include <algorithm>
#include <set>

#include "base/report.h"
#include "base/rewrite.h"
#include "base/text.h"
#include "network/secrets/cloud_login.h"
#include "policy/agent_profile.h"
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

// Takes each occurrence of the value out of the variables.
void replace_in(const host::Environment& variables, const std::string& value,
                const std::string& replacement, host::Environment& changed) {
  if (value.size() < protocol::Scrubber::kShortestSecret) return;
  for (const auto& [name, text] : variables) {
    if (text.find(value) == std::string::npos) continue;
    replace_all(changed.try_emplace(name, text).first->second, value, replacement);
  }
}

// The variables that a secret is read from, or that hold a part of a cloud's login.
std::set<std::string> source_variables(const plan::NetworkSpec& spec) {
  std::set<std::string> names;
  if (spec.agent) names = spec.agent->endpoints.withheld;
  for (const policy::Secret& secret : spec.secrets) {
    if (secret.source == policy::Secret::Source::Variable) names.insert(secret.words.at(0));
  }
  return names;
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

VaultContents Vault::contents(const VaultOrder& order) const {
  VaultContents contents;
  // A secret may by chance be a part of a path that corral needs.
  host::Environment erasable = order.host;
  std::erase_if(erasable, [](const auto& variable) { return variable.second.starts_with('/'); });
  for (const Entry& entry : entries_) {
    const std::string& value = entry.token.value;
    contents.secrets.push_back({entry.placeholder, entry.hosts, entry.plain_http,
                                entry.signs_for_aws, entry.renew != nullptr});
    replace_in(order.spec.passed, value, entry.placeholder, contents.placeholders);
    // AWS's keys come from several variables.
    for (const std::string_view part : split(value, entry.signs_for_aws ? ' ' : '\n')) {
      replace_in(erasable, std::string(part), std::string(part.size(), '*'), contents.erased);
    }
  }
  for (const Entry& entry : entries_) {
    for (const std::string& name : entry.variables) contents.placeholders[name] = entry.placeholder;
  }
  for (const std::string& name : source_variables(order.spec)) {
    const auto found = order.host.find(name);
    if (found != order.host.end()) contents.erased[name].assign(found->second.size(), '*');
  }
  for (const OwnUrl& url : own_urls_) contents.own_addresses.push_back({url.host, url.path});
  return contents;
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
  take_renewal(entry_for(placeholder), std::move(token));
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
          return [&entry, token = next(stale)] { take_renewal(entry, token); };
        } catch (const Error& error) {
          return [&entry, error] { note_failed_renewal(entry, error); };
        }
      });
  if (!started) note_failed_renewal(entry, Error("no thread can be started to renew a secret"));
}

void Vault::note_failed_renewal(Entry& entry, const Error& why) {
  if (!entry.failing) report(why);
  take_renewal(entry, std::nullopt);
}

void Vault::take_renewal(Entry& entry, std::optional<Token> token) {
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
