#include "run/hints/lookups.h"

#include <algorithm>
#include <array>

#include "base/letters.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/text.h"

namespace corral::run {
namespace {

struct UsualPort {
  std::string_view name;  // of a client, or of a URL's scheme
  std::uint16_t port;
  std::string_view flag;  // by which the client takes another
};

constexpr auto kUsualPorts = std::to_array<UsualPort>({
    {"ssh", 22, "-p"},          {"ssh-keyscan", 22, "-p"},  {"sftp", 22, "-P"},
    {"git", 9418, ""},          {"psql", 5432, "-p"},       {"pg_dump", 5432, "-p"},
    {"pg_restore", 5432, "-p"}, {"pg_isready", 5432, "-p"}, {"postgres", 5432, ""},
    {"postgresql", 5432, ""},   {"mysql", 3306, "-P"},      {"mysqldump", 3306, "-P"},
    {"mariadb", 3306, "-P"},    {"redis-cli", 6379, "-p"},  {"redis", 6379, ""},
    {"rediss", 6379, ""},       {"mongosh", 27017, ""},     {"mongodb", 27017, ""},
    {"amqp", 5672, ""},         {"amqps", 5671, ""},        {"http", 80, ""},
    {"https", 443, ""},
});

const UsualPort* usual_port(std::string_view name) {
  const auto* found = std::ranges::find(kUsualPorts, name, &UsualPort::name);
  return found == kUsualPorts.end() ? nullptr : found;
}

// "-p 22", "-p22", "--port=22", "-oPort=22" or "port=22".
std::optional<std::uint16_t> port_in_flags(const std::vector<std::string>& words,
                                           std::string_view flag) {
  for (std::size_t at = 1; at < words.size(); ++at) {
    const std::string word = words[at] + (at + 1 < words.size() ? " " + words[at + 1] : "");
    const std::string lower = lowercase(word);
    std::size_t end = !flag.empty() && word.starts_with(flag) ? flag.size() : 0;
    for (const std::string_view name : {"--port", "-oport", "port"}) {
      if (lower.starts_with(name)) end = name.size();
    }
    const std::size_t digits = word.find_first_not_of(" =", end);
    if (end == 0 || digits == std::string::npos) continue;
    if (const auto port = number_at_start<std::uint16_t>(word.substr(digits))) return port;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::uint16_t> port_in_text(std::string_view text, std::string_view host) {
  const std::string lower = lowercase(text);
  for (std::size_t at = 0; (at = lower.find(host, at)) != std::string::npos; ++at) {
    const std::string_view after = std::string_view(lower).substr(at + host.size());
    if ((at > 0 && is_word_with(lower.substr(at - 1, 1), ".-")) ||
        is_word_with(after.substr(0, 1), ".-")) {
      continue;
    }
    if (after.starts_with(':')) return number_at_start<std::uint16_t>(after.substr(1));
    const std::size_t end = lower.rfind("://", at);
    if (end == std::string::npos || end == 0) continue;
    // As in "--url=postgres", "jdbc:postgresql", "git+ssh" and "postgresql+psycopg".
    const std::size_t start = lower.find_last_of("=: \"'", end - 1) + 1;
    const UsualPort* known = nullptr;
    for (const std::string_view part :
         split(std::string_view(lower).substr(start, end - start), '+')) {
      if (usual_port(part) != nullptr) known = usual_port(part);
    }
    if (known != nullptr) return known->port;
  }
  return std::nullopt;
}

std::optional<std::uint16_t> port_in_command(const std::vector<std::string>& words,
                                             std::string_view host) {
  const std::string_view program = name_of(words.front());
  const UsualPort* client = usual_port(program);
  const bool takes_flag = client != nullptr && !client->flag.empty();
  if (takes_flag) {
    if (const auto port = port_in_flags(words, client->flag)) return port;
  }
  for (const std::string& word : words) {
    if (const auto port = port_in_text(word, host)) return port;
  }
  if (takes_flag) return client->port;
  const auto named = std::ranges::find(words, host);
  const bool port_follows = program == "nc" || program == "ncat" || program == "telnet";
  if (!port_follows || named == words.end() || named + 1 == words.end()) return std::nullopt;
  return number_at_start<std::uint16_t>(named[1]);
}

}  // namespace corral::run
