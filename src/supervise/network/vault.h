#pragma once

#include <functional>
#include <list>
#include <string>
#include <vector>

#include "protocol/host_name.h"
#include "supervise/network/secret_source.h"
#include "supervise/network/workers.h"

namespace corral {

// The real values of a run's secrets. A command's token is renewed when it expires or is rejected.
class Vault {
 public:
  using Deliver = std::function<void(const std::string& value, std::uint32_t generation)>;

  // Reads every secret, or throws. An optional one whose variable is not set is left out.
  Vault(const std::vector<Secret>& secrets, const Environment& host, const Places& places,
        EventLoop& loop);

  [[nodiscard]] Environment placeholders() const;
  [[nodiscard]] std::vector<NetworkRule> hosts() const;
  [[nodiscard]] std::vector<std::string> placeholders_for(const HostPort& target) const;

  // Delivers at once, or after the command has run again. If that fails the old value stands.
  void fetch(const std::string& placeholder, Deliver deliver);
  void note_rejected(const std::string& placeholder, std::uint32_t generation);

 private:
  struct Entry {
    SecretSource source;
    std::string placeholder;
    Token token;
    std::uint32_t generation = 0;
    bool rejected = false;
    bool failing = false;
    EventLoop::Clock::time_point next_renewal;
    std::vector<Deliver> waiting;
  };

  Entry& entry_for(const std::string& placeholder);
  void renew(Entry& entry);
  static void take_renewal(Entry& entry, std::optional<Token> token, const std::string& failure);

  std::list<Entry> entries_;
  Workers workers_;
};

}  // namespace corral
