#include "network/secrets/broker_link.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "base/long_messages.h"
#include "base/path.h"
#include "base/secret_text.h"
#include "host/writable_history.h"
#include "network/secrets/secret_files.h"
#include "network/system_calls.h"

namespace corral::network {
namespace {

// To end the commands that it is running.
constexpr std::chrono::seconds kBrokersTimeToEnd(1);

// By this sandbox, or by one that may be running in another project.
bool may_be_seen(std::string_view folder, const plan::NetworkSpec& spec,
                 const plan::LaunchSpec& launch) {
  using Kind = plan::Mount::Kind;
  const plan::Mount* mount = plan::mount_at(launch.mounts, folder);
  const bool is_shown = mount != nullptr && mount->kind != Kind::Home &&
                        mount->kind != Kind::Temporary && mount->kind != Kind::Hide;
  return is_shown || host::was_writable(spec.once_writable, folder);
}

// Nothing if the secret is not for the target, and no rule if some rule for it takes every request.
std::optional<std::vector<protocol::wire::RequestRule>> requests_for(
    const SecretRoute& secret, const protocol::HostPort& target) {
  std::vector<protocol::wire::RequestRule> rules;
  for (const policy::NetworkRule& rule : secret.hosts) {
    if (!rule.matches(target.host, target.port)) continue;
    if (rule.methods.empty() && rule.paths.empty()) return decltype(rules)();
    rules.push_back({rule.methods, rule.paths});
  }
  return rules.empty() ? std::nullopt : std::optional(rules);
}

}  // namespace

std::shared_ptr<BrokerProcess> BrokerProcess::hold(const host::Locations& locations) {
  static std::weak_ptr<BrokerProcess> running;
  std::shared_ptr<BrokerProcess> broker = running.lock();
  if (!broker) running = broker = std::make_shared<BrokerProcess>(locations);
  return broker;
}

BrokerProcess::BrokerProcess(const host::Locations& locations)
    : program_(join_path(parent_of(locations.gateway), "corral-broker")) {
  auto [ours, theirs] = Channel::make_pair();
  auto [gateways, brokers] = Channel::make_pair();
  set_nonblocking(gateways.fd(), true);
  set_nonblocking(brokers.fd(), true);
  // In corral's own session, as a secret's command may ask for a password.
  process_ = start_helper({.words = {program_, std::string(kKeepSecrets)},
                           .descriptors = {theirs.fd(), -1, STDERR_FILENO, brokers.fd()}});
  channel_ = std::move(ours);
  gateways_end_ = std::move(gateways);
}

BrokerProcess::~BrokerProcess() {
  shutdown(channel_.fd(), SHUT_WR);
  receive_long(channel_, kBrokersTimeToEnd);
  end_helper(process_);
}

VaultContents BrokerProcess::open_vault(const plan::NetworkSpec& spec,
                                        const plan::LaunchSpec& launch) const {
  const VaultOrder order{spec, launch.locations, host::host_environment(),
                         spec.login && may_be_seen(parent_of(spec.login->host.file), spec, launch)};
  const std::optional<std::string> bytes =
      send_long(channel_, encode_vault_order(order)) ? receive_long(channel_) : std::nullopt;
  if (!bytes && errno != EPIPE) throw_errno("speak with", program_);
  if (!bytes) throw Error(program_ + " ended before it had answered");
  std::optional<VaultAnswer> answer = decode_vault_answer(*bytes);
  if (!answer) {
    throw Error(program_ + " is from another build than corral",
                {{"install corral again", "cmake --install build"}});
  }
  if (const Failure* failure = std::get_if<Failure>(&*answer)) failure->raise();
  // The last run's gateway may have left answers unread.
  for (Channel::Message old; gateways_end_.receive(old) == Channel::Status::Done;) continue;
  return std::get<VaultContents>(std::move(*answer));
}

RunSecrets::RunSecrets(const plan::NetworkSpec& spec, const plan::LaunchSpec& launch) {
  if (spec.secrets.empty() && !spec.agent && !(spec.repository && spec.repository->token)) return;
  refuse_visible_secret_files(spec, launch);
  broker_ = BrokerProcess::hold(launch.locations);
  contents_ = broker_->open_vault(spec, launch);
  for (const auto& [name, text] : contents_.erased) overwrite_variable(name, text);
  erase_secret_texts();
}

std::vector<policy::NetworkRule> RunSecrets::hosts() const {
  std::vector<policy::NetworkRule> all;
  for (const SecretRoute& secret : contents_.secrets) {
    std::ranges::copy(secret.hosts, std::back_inserter(all));
  }
  for (const OwnAddress& address : contents_.own_addresses) all.push_back(address.host);
  return all;
}

void RunSecrets::describe(const protocol::HostPort& target, bool is_private,
                          protocol::wire::Carry& order) const {
  for (const SecretRoute& secret : contents_.secrets) {
    auto rules = requests_for(secret, target);
    if (!rules) continue;
    order.placeholders.push_back(secret.placeholder);
    order.secret_uses.push_back({secret.placeholder, std::move(*rules),
                                 secret.plain_http && is_private, secret.signs_for_aws});
    order.renews_secrets = order.renews_secrets || secret.is_renewed;
  }
  for (const OwnAddress& address : contents_.own_addresses) {
    if (address.host.matches(target.host, target.port)) order.own_paths.push_back(address.path);
  }
}

}  // namespace corral::network
