#include "agent/login_file.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>

#include "agent/json_fields.h"
#include "agent/keychain.h"
#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "base/shortage.h"
#include "base/text.h"
#include "host/environment.h"
#include "policy/network.h"
#include "protocol/encoding.h"

namespace corral::agent {
namespace {

using std::chrono::seconds;
using std::chrono::system_clock;

constexpr std::size_t kMaxLoginBytes = 4 << 20;
constexpr std::size_t kMaxTokenBytes = 8192;
constexpr std::uint64_t kYear2100 = 4'102'444'800;
constexpr std::uint64_t kTenYears = 315'360'000;
constexpr int kOwnLoginVersion = 1;

WallTime time_at(std::uint64_t since_1970) {
  return WallTime(seconds(std::min(since_1970, kYear2100)));
}

std::string as_rfc3339(WallTime time) {
  const std::time_t count = system_clock::to_time_t(time);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&count, &parts))};
}

std::string usable_token(std::string token) {
  const bool usable =
      token.size() <= kMaxTokenBytes && !token.starts_with(policy::placeholder_for("")) &&
      std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter < 127; });
  return usable ? std::move(token) : "";
}

// Spaces cover the end of a longer text, so that the file is valid JSON before it is cut too.
bool write_whole(const Fd& file, const std::string& text) {
  struct stat status {};
  if (!file || fstat(file.get(), &status) < 0) return false;
  std::string padded = text;
  padded.resize(std::max(text.size(), std::min<std::size_t>(status.st_size, kMaxLoginBytes)), ' ');
  return write_all(file.get(), padded) &&
         ftruncate(file.get(), static_cast<off_t>(text.size())) == 0 && fsync(file.get()) == 0;
}

void write_login_file(const std::string& path, const std::string& text, bool in_place) {
  const Fd folder = open_no_links(AT_FDCWD, std::string(parent_of(path)), O_RDONLY | O_DIRECTORY);
  if (!folder) throw_errno("open the folder of", path);
  const std::string name(name_of(path));
  const std::string draft = fmt::format("{}.corral{}", name, getpid());
  if (!in_place &&
      write_whole(open_no_links(folder.get(), draft, O_WRONLY | O_CREAT | O_EXCL, 0600), text) &&
      renameat(folder.get(), draft.c_str(), folder.get(), name.c_str()) == 0) {
    fsync(folder.get());
    return;
  }
  // Also if the disk is full, or the file is mounted into a container: the old token is spent.
  unlinkat(folder.get(), draft.c_str(), 0);
  if (!write_whole(open_no_links(folder.get(), name, O_WRONLY | O_NONBLOCK), text)) {
    throw_errno("write", path);
  }
}

}  // namespace

std::string access_placeholder() {
  return policy::placeholder_for("LOGIN");
}

std::string refresh_placeholder() {
  return policy::placeholder_for("REFRESH");
}

std::optional<WallTime> jwt_expiry(std::string_view token) {
  const std::vector<std::string_view> parts = split(token, '.');
  if (parts.size() != 3) return std::nullopt;
  const std::optional<Json> claims = Json::parse(protocol::from_base64(parts[1]).value_or(""));
  const std::optional<std::uint64_t> expiry = claims.value_or(Json())["exp"].whole_number();
  return expiry ? std::optional(time_at(*expiry)) : std::nullopt;
}

LoginFile LoginFile::read(const host::LoginStore& store, const policy::LoginFields& fields) {
  const std::optional<std::string> text = store.keychain.empty()
                                              ? read_no_links(AT_FDCWD, store.file, kMaxLoginBytes)
                                              : read_keychain(store.keychain, store.account);
  if (!text && store.keychain.empty()) throw_if_shortage("read", store.file);
  return LoginFile(fields, Json::parse(text.value_or("")).value_or(Json::object()));
}

void LoginFile::write(const host::LoginStore& store, bool in_place) const {
  if (store.keychain.empty())
    return write_login_file(store.file, document_.indented() + "\n", in_place);
  write_keychain(store.keychain, store.account, document_.compact());
}

void LoginFile::require_room(const host::LoginStore& store) const {
  constexpr std::size_t kRoomForLongerTokens = 256;
  if (store.keychain.empty()) return;
  require_keychain_room(store.keychain, store.account, document_.compact(), kRoomForLongerTokens);
}

std::string LoginFile::access_token() const {
  return usable_token(text_at(document_, fields_.access_token));
}

std::string LoginFile::refresh_token() const {
  return text_at(document_, fields_.refresh_token);
}

std::optional<WallTime> LoginFile::expiry() const {
  const auto milliseconds = field_at(document_, field_path(fields_.expires_at)).whole_number();
  return milliseconds ? time_at(*milliseconds / 1000) : jwt_expiry(access_token());
}

void LoginFile::take_tokens(const Json& answer) {
  if (usable_token(text_at(answer, "access_token")).empty()) {
    throw Error("the server's answer holds no access token");
  }
  const auto take = [&](std::string_view member, const std::string& field) {
    if (!text_at(answer, member).empty()) put_field(document_, field_path(field), answer[member]);
  };
  take("access_token", fields_.access_token);
  take("refresh_token", fields_.refresh_token);
  take("id_token", fields_.id_token);
  if (const std::string scope = text_at(answer, "scope"); !scope.empty()) {
    const std::vector<std::string_view> scopes = split(scope, ' ');
    put_field(document_, field_path(fields_.scopes),
              std::vector<std::string>(scopes.begin(), scopes.end()));
  }
  const WallTime now = system_clock::now();
  Json expires_at;
  if (const auto lifetime = answer["expires_in"].whole_number()) {
    expires_at = 1000 * (system_clock::to_time_t(now) + std::min(*lifetime, kTenYears));
  }
  put_field(document_, field_path(fields_.expires_at), expires_at);
  put_field(document_, field_path(fields_.refreshed_at), as_rfc3339(now));
}

void LoginFile::set_replaced(const LoginFile& host) {
  document_.set("corral",
                Json::object({{"version", kOwnLoginVersion}, {"replaces", host.refresh_token()}}));
}

bool LoginFile::replaces(const LoginFile& host) const {
  return !access_token().empty() && (host.access_token().empty() ||
                                     text_at(document_, "corral.replaces") == host.refresh_token());
}

// The agent reads its account and plan from the claims. Without its signature it proves nothing.
Json LoginFile::unsigned_id_token() const {
  const std::string token = text_at(document_, fields_.id_token);
  if (split(token, '.').size() != 3) return {};
  return token.substr(0, token.rfind('.') + 1) + protocol::to_base64_url("unsigned");
}

std::string LoginFile::stand_in(const std::vector<std::string>& keep) const {
  Json file = Json::object();
  for (const std::string& field : keep) {
    put_field(file, field_path(field), field_at(document_, field_path(field)));
  }
  put_field(file, field_path(fields_.scopes), field_at(document_, field_path(fields_.scopes)));
  put_field(file, field_path(fields_.access_token), access_placeholder());
  put_field(file, field_path(fields_.refresh_token), refresh_placeholder());
  put_field(file, field_path(fields_.id_token), unsigned_id_token());
  put_field(file, field_path(fields_.expires_at), 1000 * kYear2100);
  put_field(file, field_path(fields_.refreshed_at), as_rfc3339(time_at(kYear2100)));
  return file.indented() + "\n";
}

Json LoginFile::stand_in_answer(const Json& real) const {
  Json answer = Json::object({{"token_type", "Bearer"},
                              {"access_token", access_placeholder()},
                              {"refresh_token", refresh_placeholder()},
                              {"expires_in", kTenYears}});
  put_field(answer, {"id_token"}, unsigned_id_token());
  for (const char* member : {"scope", "account", "organization"}) {
    put_field(answer, {member}, real[member]);
  }
  return answer;
}

}  // namespace corral::agent
