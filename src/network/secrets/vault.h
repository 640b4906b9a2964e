#pragma once

#include <functional>
#include <list>
#include <string>
#include <vector>

#include "network/secrets/messages.h"
#include "network/secrets/secret_source.h"
#include "network/workers.h"
#include "protocol/gateway_messages.h"
#include "protocol/host_name.h"

namespace corral::network {

// One real value, and where it may go.
struct Holding {
  std::string placeholder;
  std::vector<std::string> variables;  // set to the placeholder inside
  std::vector<policy::NetworkRule> hosts;
  Token token;
  // Gives the next token when this one expires or is rejected, or throws. It runs on another
  // thread and may outlive the run, so it must own all that it uses. Empty for a fixed value.
  std::function<Token(const Token& stale)> renew;
  std::function<void()> abandon;  // called at the end of the run, if set
  bool plain_http = false;        // it may go without TLS to a private address
  bool signs_for_aws = false;
};

// An address at which the broker answers in the server's place.
struct OwnUrl {
  using Reply = std::function<void(protocol::wire::OwnReply)>;  // its id is left to the caller
  using Serve = std::function<void(const protocol::wire::OwnRequest&, const Reply&)>;

  policy::NetworkRule host;
  std::string path;
  Serve serve;
};

// In the broker: the real values of a run's secrets, each renewed when it expires or is rejected.
class Vault {
 public:
  using Reply = OwnUrl::Reply;
  using Deliver = std::function<void(protocol::wire::SecretValue)>;  // its id is left to the caller

  // Reads every secret, or throws. An optional one whose variable is not set is left out.
  Vault(const plan::NetworkSpec& spec, const host::Environment& host,
        const host::Locations& locations, EventLoop& loop);
  Vault(const Vault&) = delete;
  Vault& operator=(const Vault&) = delete;
  ~Vault();

  // Before the launch.
  void add(Holding holding) { entries_.push_back({std::move(holding)}); }
  void answer_for(OwnUrl url) { own_urls_.push_back(std::move(url)); }

  [[nodiscard]] bool holds(const std::string& placeholder) const;
  // All that the supervisor may know.
  [[nodiscard]] VaultContents contents(const VaultOrder& order) const;

  // Delivers at once, or after a renewal. If that fails the old value stands.
  void fetch(const std::string& placeholder, Deliver deliver);
  void note_rejected(const std::string& placeholder, std::uint32_t generation);
  void put(const std::string& placeholder, Token token);

  // False if the request is not for one of the own addresses.
  bool serve(const protocol::HostPort& target, const protocol::wire::OwnRequest& request,
             const Reply& reply);
  [[nodiscard]] bool run_aside(Workers::Job job) { return workers_.run(std::move(job)); }

 private:
  struct Entry : Holding {
    std::uint32_t generation = 0;
    bool rejected = false;
    bool failing = false;
    EventLoop::Clock::time_point next_renewal;
    std::vector<Deliver> waiting;
    std::vector<std::string> earlier;  // oldest first; they may still be valid

    [[nodiscard]] protocol::wire::SecretValue current() const {
      return {0, token.value, generation, earlier};
    }
  };

  Entry& entry_for(const std::string& placeholder);
  void renew(Entry& entry);
  static void take_renewal(Entry& entry, std::optional<Token> token);
  static void note_failed_renewal(Entry& entry, const Error& why);

  std::list<Entry> entries_;
  std::vector<OwnUrl> own_urls_;
  Workers workers_;
};

}  // namespace corral::network
