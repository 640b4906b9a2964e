#include "network/dialer/resolver.h"

#include <netdb.h>

#include <algorithm>

namespace corral::network {
namespace {

constexpr int kResolverThreads = 8;
constexpr std::size_t kMaxCachedNames = 256;
constexpr std::size_t kMaxAddressesPerName = 16;
constexpr std::chrono::seconds kAnswerLifetime(1);

Resolved look_up(const std::string& host) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (const int code = getaddrinfo(host.c_str(), nullptr, &hints, &first); code != 0) {
    return {{}, gai_strerror(code)};
  }
  Resolved resolved;
  std::vector<IpAddress>& addresses = resolved.addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    const std::optional<Endpoint> endpoint = Endpoint::from(entry->ai_addr, entry->ai_addrlen);
    if (endpoint && std::ranges::find(addresses, endpoint->address) == addresses.end()) {
      addresses.push_back(endpoint->address);
    }
  }
  freeaddrinfo(first);
  if (addresses.empty()) return {{}, "it has no address"};
  // The other family comes second, so that a broken one costs a single delay (RFC 8305).
  const auto other = std::ranges::find(addresses, !addresses[0].is_v4(), &IpAddress::is_v4);
  if (other != addresses.end()) std::rotate(addresses.begin() + 1, other, other + 1);
  addresses.resize(std::min(addresses.size(), kMaxAddressesPerName));
  return resolved;
}

}  // namespace

Resolver::Resolver(EventLoop& loop) : workers_(loop, kResolverThreads) {}

void Resolver::resolve(const std::string& host, Done done) {
  if (const std::optional<IpAddress> address = IpAddress::parse(host)) return done({{*address}});
  if (host == "localhost" || host.ends_with(".localhost")) {
    return done({{IpAddress::parse("127.0.0.1").value(), IpAddress::parse("::1").value()}});
  }
  const auto cached = cache_.find(host);
  if (cached != cache_.end() && EventLoop::Clock::now() < cached->second.until) {
    return done(Resolved(cached->second.resolved));
  }
  std::vector<Done>& waiting = waiting_[host];
  waiting.push_back(std::move(done));
  if (waiting.size() > 1) return;
  const bool started = workers_.run([this, host]() -> EventLoop::Handler {
    return [this, host, resolved = look_up(host)] { deliver(host, resolved); };
  });
  if (!started) deliver(host, {{}, "no thread can be started"});
}

void Resolver::deliver(const std::string& host, const Resolved& resolved) {
  if (cache_.size() >= kMaxCachedNames) cache_.clear();
  cache_[host] = {resolved, EventLoop::Clock::now() + kAnswerLifetime};
  const auto waiting = waiting_.extract(host);
  for (const Done& done : waiting.mapped()) done(resolved);
}

}  // namespace corral::network
