#pragma once

// An OAuth login as its agent stores it, and the stand-in that a sandbox gets.

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "host/agent_facts.h"
#include "policy/agent_profile.h"

namespace corral::agent {

using WallTime = std::chrono::system_clock::time_point;

std::string access_placeholder();
std::string refresh_placeholder();

// A JWT's `exp`.
std::optional<WallTime> jwt_expiry(std::string_view token);

class LoginFile {
 public:
  explicit LoginFile(policy::LoginFields fields, Json document = Json::object())
      : fields_(std::move(fields)), document_(std::move(document)) {}

  // One with no tokens if nothing is stored, or nothing that can be read.
  static LoginFile read(const host::LoginStore& store, const policy::LoginFields& fields);

  // In one step, and on the disk before it returns. Every other field stays. Throws.
  // `in_place` is for a folder that a sandbox sees: a new file there would lack the old one's
  // cover.
  void write(const host::LoginStore& store, bool in_place = false) const;

  // Before a refresh spends the old token: throws if the new one could not be stored.
  void require_room(const host::LoginStore& store) const;

  [[nodiscard]] std::string access_token() const;  // empty unless a header can carry it
  [[nodiscard]] std::string refresh_token() const;
  [[nodiscard]] std::optional<WallTime> expiry() const;

  // Takes the tokens from a token endpoint's answer. Throws if it has none.
  void take_tokens(const Json& answer);

  // For a login made inside: the host's login that had stopped working, if there was one.
  void set_replaced(const LoginFile& host);
  [[nodiscard]] bool replaces(const LoginFile& host) const;

  // The file for a sandbox: placeholders that never expire, and the fields in `keep`.
  [[nodiscard]] std::string stand_in(const std::vector<std::string>& keep) const;

  // The same as a token endpoint's answer, with the harmless members of the real one.
  [[nodiscard]] Json stand_in_answer(const Json& real) const;

 private:
  [[nodiscard]] Json unsigned_id_token() const;

  policy::LoginFields fields_;
  Json document_;
};

}  // namespace corral::agent
