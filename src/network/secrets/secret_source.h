#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "host/locations.h"
#include "network/secrets/broker.h"
#include "network/secrets/writable_paths.h"
#include "network/system_calls.h"
#include "plan/network.h"

namespace corral::network {

// So that a token does not expire on its way to the server.
inline constexpr std::chrono::seconds kRenewAhead{30};

struct Token {
  std::string value;
  std::optional<std::chrono::system_clock::time_point> expires;
};

// A source's text: the value alone, or JSON with `token` or `access_token` and perhaps
// `expires_in`. A JWT expires at its `exp`. Throws, and no message holds any of the text.
Token parse_token(std::string_view text, std::chrono::system_clock::time_point now);

// Where one secret comes from. It owns all that it needs, so a copy can be read on any thread.
class SecretSource {
 public:
  // Throws if a sandbox could choose which file is read or what the command runs.
  SecretSource(policy::Secret secret, const host::Environment& host,
               const host::Locations& locations, const WritablePaths& writable);

  // A command may use the terminal, for a passphrase, only before the sandbox has it. Throws.
  [[nodiscard]] Token read(bool may_use_terminal) const;

  // Kills the command, and what it has started, if a copy is running it.
  void abandon() const;

  [[nodiscard]] const policy::Secret& secret() const { return secret_; }

 private:
  [[nodiscard]] std::string read_text(bool may_use_terminal) const;
  [[nodiscard]] Token token_in(const std::string& text) const;
  void prepare_command(const host::Environment& host, const host::Locations& locations,
                       const WritablePaths& writable);

  policy::Secret secret_;
  std::optional<std::string> variable_;
  HelperProgram command_;
  std::optional<Broker> broker_;  // for a cloud's login
  std::shared_ptr<std::atomic<pid_t>> running_ = std::make_shared<std::atomic<pid_t>>();
};

}  // namespace corral::network
