#include "sandbox/linux/redirect/rules.h"

// clang-format off: the kernel's headers must find the C library's types already there
#include <netinet/in.h>
#include <netinet/tcp.h>
// clang-format on
#include <linux/fib_rules.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nf_tables_compat.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_queue.h>
#include <linux/rtnetlink.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/test_switches.h"
#include "plan/launch_spec.h"
#include "plan/network.h"
#include "sandbox/linux/redirect/netlink.h"

namespace corral::sandbox {
namespace {

// Expressions, which all work on one register.
namespace nft {

using netlink::attribute, netlink::big_endian, netlink::bytes_of, netlink::nested, netlink::text;

constexpr std::string_view kTable = "corral";

std::string expression(std::string_view name, std::string_view attributes = {}) {
  return nested(NFTA_LIST_ELEM, text(NFTA_EXPR_NAME, name) + nested(NFTA_EXPR_DATA, attributes));
}

std::string data(int type, std::string_view value) {
  return nested(type, attribute(NFTA_DATA_VALUE, value));
}

std::string is(std::string_view value, nft_cmp_ops test = NFT_CMP_EQ) {
  return expression("cmp", big_endian(NFTA_CMP_SREG, NFT_REG_1) + big_endian(NFTA_CMP_OP, test) +
                               data(NFTA_CMP_DATA, value));
}

std::string masked(std::string_view mask) {
  return expression(
      "bitwise",
      big_endian(NFTA_BITWISE_SREG, NFT_REG_1) + big_endian(NFTA_BITWISE_DREG, NFT_REG_1) +
          big_endian(NFTA_BITWISE_LEN, static_cast<std::uint32_t>(mask.size())) +
          data(NFTA_BITWISE_MASK, mask) + data(NFTA_BITWISE_XOR, std::string(mask.size(), '\0')));
}

std::string meta(nft_meta_keys key) {
  return expression("meta", big_endian(NFTA_META_KEY, key) + big_endian(NFTA_META_DREG, NFT_REG_1));
}

std::string payload(nft_payload_bases header, std::uint32_t offset, std::uint32_t size) {
  return expression(
      "payload", big_endian(NFTA_PAYLOAD_DREG, NFT_REG_1) + big_endian(NFTA_PAYLOAD_BASE, header) +
                     big_endian(NFTA_PAYLOAD_OFFSET, offset) + big_endian(NFTA_PAYLOAD_LEN, size));
}

std::string protocol(nft_cmp_ops test) {
  return meta(NFT_META_L4PROTO) + is(bytes_of<std::uint8_t>(IPPROTO_TCP), test);
}

std::string has_mark(std::uint32_t mark) {
  return meta(NFT_META_MARK) + is(bytes_of(mark));
}

// It is what the redirect goes by.
std::string mark_outward() {
  return expression("immediate", big_endian(NFTA_IMMEDIATE_DREG, NFT_REG_1) +
                                     data(NFTA_IMMEDIATE_DATA, bytes_of(kOutwardMark))) +
         expression("meta", big_endian(NFTA_META_KEY, NFT_META_MARK) +
                                big_endian(NFTA_META_SREG, NFT_REG_1));
}

std::string route_to_destination(nft_fib_result result) {
  return expression("fib", big_endian(NFTA_FIB_DREG, NFT_REG_1) +
                               big_endian(NFTA_FIB_RESULT, result) +
                               big_endian(NFTA_FIB_FLAGS, NFTA_FIB_F_DADDR));
}

std::string from_port(std::uint16_t port) {
  return payload(NFT_PAYLOAD_TRANSPORT_HEADER, 0, 2) + is(bytes_of(htons(port)));
}

std::string to_port(std::uint16_t port) {
  return payload(NFT_PAYLOAD_TRANSPORT_HEADER, 2, 2) + is(bytes_of(htons(port)));
}

std::string opens_connection() {
  constexpr std::uint32_t kFlagsOffset = 13;
  return payload(NFT_PAYLOAD_TRANSPORT_HEADER, kFlagsOffset, 1) +
         masked(bytes_of<std::uint8_t>(TH_SYN | TH_ACK)) + is(bytes_of<std::uint8_t>(TH_SYN));
}

std::string to_subnet(const Subnet& subnet) {
  const bool is_v4 = subnet.address.is_v4();
  const std::uint32_t size = is_v4 ? 4 : 16;
  std::string address;
  std::string mask;
  for (std::uint32_t at = 16 - size; at < 16; ++at) {
    const int bits = std::clamp(subnet.prefix_bits - 8 * static_cast<int>(at), 0, 8);
    mask += static_cast<char>(0xff00 >> bits);
    address += static_cast<char>(subnet.address.bytes.at(at) & (0xff00 >> bits));
  }
  return meta(NFT_META_NFPROTO) + is(bytes_of<std::uint8_t>(is_v4 ? NFPROTO_IPV4 : NFPROTO_IPV6)) +
         payload(NFT_PAYLOAD_NETWORK_HEADER, is_v4 ? 16 : 24, size) + masked(mask) + is(address);
}

std::string verdict(int code, std::string_view chain = {}) {
  std::string what = big_endian(NFTA_VERDICT_CODE, static_cast<std::uint32_t>(code));
  if (!chain.empty()) what += text(NFTA_VERDICT_CHAIN, chain);
  return expression("immediate", big_endian(NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT) +
                                     nested(NFTA_IMMEDIATE_DATA, nested(NFTA_DATA_VERDICT, what)));
}

std::string reset() {
  return expression("reject", big_endian(NFTA_REJECT_TYPE, NFT_REJECT_TCP_RST));
}

// By way of iptables' target, which more kernels have than nftables' own.
std::string queue() {
  const std::array<std::uint16_t, 4> padded_number = {kRedirectQueue};
  return expression("target", text(NFTA_TARGET_NAME, "NFQUEUE") + big_endian(NFTA_TARGET_REV, 0) +
                                  attribute(NFTA_TARGET_INFO, bytes_of(padded_number)));
}

std::string redirect() {
  return expression("immediate", big_endian(NFTA_IMMEDIATE_DREG, NFT_REG_1) +
                                     data(NFTA_IMMEDIATE_DATA, bytes_of(htons(kRedirectPort)))) +
         expression("redir", big_endian(NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1));
}

std::string create(int what, int flags, std::string_view attributes) {
  return netlink::netfilter_request(NFNL_SUBSYS_NFTABLES << 8 | what, NLM_F_CREATE | flags,
                                    NFPROTO_INET, 0, attributes);
}

std::string chain(std::string_view name, std::string_view hook = {}) {
  return create(NFT_MSG_NEWCHAIN, 0,
                text(NFTA_CHAIN_TABLE, kTable) + text(NFTA_CHAIN_NAME, name).append(hook));
}

std::string on_hook(nf_inet_hooks hook, std::string_view type, int priority) {
  return text(NFTA_CHAIN_TYPE, type) +
         nested(NFTA_CHAIN_HOOK,
                big_endian(NFTA_HOOK_HOOKNUM, hook) +
                    big_endian(NFTA_HOOK_PRIORITY, static_cast<std::uint32_t>(priority)));
}

constexpr int kFirst = 0;

std::string rule(std::string_view chain, std::string_view expressions, int place = NLM_F_APPEND) {
  return create(NFT_MSG_NEWRULE, place,
                text(NFTA_RULE_TABLE, kTable) + text(NFTA_RULE_CHAIN, chain) +
                    nested(NFTA_RULE_EXPRESSIONS, expressions));
}

// All or nothing.
void commit(const Fd& socket, const std::string& changes) {
  const auto edge = [](int type) {
    return netlink::netfilter_request(type, 0, AF_UNSPEC, NFNL_SUBSYS_NFTABLES, {});
  };
  netlink::perform(socket, edge(NFNL_MSG_BATCH_BEGIN) + changes + edge(NFNL_MSG_BATCH_END),
                   "give the sandbox's network its nftables rules");
}

}  // namespace nft

constexpr int kBeforeTracking = -300;
constexpr std::uint32_t kLoopbackDevice = 1;

std::string leaving_rules(std::string_view chain) {
  return nft::rule(chain, nft::has_mark(kRefusedMark) + nft::reset()) +
         nft::rule(chain, nft::opens_connection() + nft::mark_outward() + nft::queue());
}

std::string redirect_chain(std::string_view name, nf_inet_hooks hook) {
  using namespace nft;  // NOLINT(google-build-using-namespace): they read as nft's own language
  constexpr int kBeforeEnginesNat = -110;
  return chain(name, on_hook(hook, "nat", kBeforeEnginesNat)) +
         rule(name, has_mark(kOutwardMark) + protocol(NFT_CMP_EQ) + redirect());
}

// "sort" sees every packet before connection tracking does. What it accepts is for the supervisor.
std::string sorting_rules() {
  using namespace nft;  // NOLINT(google-build-using-namespace): they read as nft's own language
  const std::string stays_inside = verdict(NFT_GOTO, "inside");
  const std::string is_loopback = verdict(NFT_GOTO, "loopback");
  return create(NFT_MSG_NEWTABLE, 0, netlink::text(NFTA_TABLE_NAME, kTable)) +  //
         chain("inside") +                                                      //
         rule("inside", protocol(NFT_CMP_EQ) + to_port(kRedirectPort) + reset()) +
         chain("loopback") +               //
         rule("loopback", stays_inside) +  //
         chain("sort", on_hook(NF_INET_LOCAL_OUT, "filter", kBeforeTracking)) +
         rule("sort", protocol(NFT_CMP_NEQ) + stays_inside) +
         rule("sort", from_port(kRedirectPort) + verdict(NF_ACCEPT)) +
         rule("sort", has_mark(kInwardMark) + stays_inside) +
         rule("sort", to_subnet(Subnet::parse("127.0.0.0/8").value()) + is_loopback) +
         rule("sort", to_subnet(Subnet::parse("::1").value()) + is_loopback) +
         rule("sort", to_subnet({IpAddress::v4(plan::kInsideAddress)}) + stays_inside) +
         leaving_rules("sort");
}

// Traffic that stays inside is not tracked, so it is not slowed and cannot fill the kernel's table.
std::string nat_rules() {
  return nft::rule("inside", nft::expression("notrack")) +
         redirect_chain("redirect", NF_INET_LOCAL_OUT);
}

// In place of those, as published ports need tracking. "arrive" sorts what containers send.
std::string engine_rules() {
  using namespace nft;  // NOLINT(google-build-using-namespace): as above
  using netlink::bytes_of;
  const std::string stays = verdict(NF_ACCEPT);
  const IpAddress inside = IpAddress::v4(plan::kInsideAddress);
  const Subnet of_names{inside, 96 + plan::kFakePrefixBits};
  return rule("sort", meta(NFT_META_OIF) + is(bytes_of(kLoopbackDevice), NFT_CMP_NEQ) + stays,
              kFirst) +
         chain("leave") + leaving_rules("leave") +
         chain("arrive", on_hook(NF_INET_PRE_ROUTING, "filter", kBeforeTracking)) +
         rule("arrive", meta(NFT_META_IIF) + is(bytes_of(kLoopbackDevice)) + stays) +
         rule("arrive", protocol(NFT_CMP_NEQ) + stays) +
         rule("arrive", to_subnet({inside}) + stays) +
         rule("arrive", to_subnet(of_names) + verdict(NFT_GOTO, "leave")) +
         rule("arrive", route_to_destination(NFT_FIB_RESULT_ADDRTYPE) +
                            is(bytes_of<std::uint32_t>(RTN_LOCAL)) + stays) +
         rule("arrive", route_to_destination(NFT_FIB_RESULT_OIF) +
                            is(bytes_of<std::uint32_t>(0), NFT_CMP_NEQ) + stays) +
         rule("arrive", verdict(NFT_GOTO, "leave")) +  //
         redirect_chain("redirect", NF_INET_LOCAL_OUT) +
         redirect_chain("redirect-containers", NF_INET_PRE_ROUTING);
}

// For TCP alone, so that a datagram still finds no route.
std::string routes_for(std::uint8_t family) {
  using netlink::attribute, netlink::bytes_of;
  constexpr std::uint8_t kRoutingTable = 100;
  constexpr std::uint32_t kAfterMainTable = 32'768;  // which leads to containers
  const rtmsg route{.rtm_family = family,
                    .rtm_table = kRoutingTable,
                    .rtm_protocol = RTPROT_STATIC,
                    .rtm_scope = RT_SCOPE_HOST,
                    .rtm_type = RTN_LOCAL};
  // This hop is never congested, and pacing it, as BBR would, only costs timers.
  std::string details = attribute(RTA_OIF, bytes_of(kLoopbackDevice)) +
                        netlink::nested(RTA_METRICS, netlink::text(RTAX_CC_ALGO, "reno"));
  if (family == AF_INET) details += netlink::big_endian(RTA_PREFSRC, plan::kInsideAddress);
  const fib_rule_hdr choice{.family = family, .table = kRoutingTable, .action = FR_ACT_TO_TBL};
  return netlink::request(RTM_NEWROUTE, NLM_F_CREATE, bytes_of(route) + details) +
         netlink::request(RTM_NEWRULE, NLM_F_CREATE,
                          bytes_of(choice) +
                              attribute(FRA_IP_PROTO, bytes_of<std::uint8_t>(IPPROTO_TCP)) +
                              attribute(FRA_PRIORITY, bytes_of(kAfterMainTable)));
}

Fd open_queue() {
  using netlink::attribute, netlink::big_endian, netlink::bytes_of;
  constexpr std::uint32_t kHeaderBytes = 128;
  constexpr int kBufferBytes = 4 << 20;  // the kernel grants up to net.core.rmem_max
  Fd queue = netlink::open_socket(NETLINK_NETFILTER);
  check(setsockopt(queue.get(), SOL_SOCKET, SO_RCVBUF, &kBufferBytes, sizeof kBufferBytes),
        "make room for the sandbox's connections");
  // A connection that finds the queue full goes on, and is judged when it is accepted.
  const std::string settings =
      attribute(NFQA_CFG_CMD, bytes_of(nfqnl_msg_config_cmd{.command = NFQNL_CFG_CMD_BIND})) +
      attribute(NFQA_CFG_PARAMS,
                bytes_of(nfqnl_msg_config_params{htonl(kHeaderBytes), NFQNL_COPY_PACKET})) +
      big_endian(NFQA_CFG_MASK, NFQA_CFG_F_FAIL_OPEN) +
      big_endian(NFQA_CFG_FLAGS, NFQA_CFG_F_FAIL_OPEN);
  netlink::perform(queue,
                   netlink::netfilter_request(NFNL_SUBSYS_QUEUE << 8 | NFQNL_MSG_CONFIG, 0,
                                              AF_UNSPEC, kRedirectQueue, settings),
                   "queue the sandbox's connections");
  return queue;
}

bool says_kernel_lacks_it(int error) {
  constexpr std::array kErrors = {ENOENT,       EINVAL, EOPNOTSUPP, EPROTONOSUPPORT,
                                  EAFNOSUPPORT, ENOSYS, EPERM,      EACCES};
  return std::ranges::count(kErrors, error) > 0;
}

}  // namespace

bool needs_connect_calls(const plan::LaunchSpec& spec) {
  return spec.locks.checks_sockets() || spec.trace || is_dropped("redirect");
}

std::optional<RedirectSockets> set_up_redirect(const plan::LaunchSpec& spec,
                                               const Fd& listener) try {
  if ((needs_connect_calls(spec) && !spec.engine) || is_dropped("netns")) return std::nullopt;
  SocketAddress address;
  check(getsockname(listener.get(), address.get(), &address.length), "name a socket");
  const bool has_v6 = address.family() == AF_INET6;
  RedirectSockets sockets{netlink::open_socket(NETLINK_NETFILTER), open_queue()};
  // These do no harm if the rules then fail: they lead only to the loopback device.
  netlink::perform(netlink::open_socket(NETLINK_ROUTE),
                   routes_for(AF_INET) + (has_v6 ? routes_for(AF_INET6) : ""),
                   "give the sandbox's network its routes");
  nft::commit(sockets.rules, sorting_rules() + (spec.engine ? engine_rules()
                                                            : (spec.leads_out ? nat_rules() : "")));
  address = Endpoint{has_v6 ? IpAddress{} : IpAddress::v4(INADDR_ANY), kRedirectPort}.for_family(
      address.family());
  if (bind(listener.get(), address.get(), address.length) < 0) {
    // Not a SystemError: with the rules in place there is no falling back.
    throw Error(SystemError("bind the port for connections out", errno).what());
  }
  return sockets;
} catch (const SystemError& failure) {
  if (spec.engine || !says_kernel_lacks_it(failure.code())) throw;
  return std::nullopt;
}

void add_nat(const Fd& rules) {
  nft::commit(rules, nat_rules());
}

void add_loopback_route(const Fd& rules, const Egress::LoopbackRoute& route) {
  const std::string port = route.port == 0 ? "" : nft::to_port(route.port);
  const std::string steps =
      nft::to_subnet(route.addresses) + port + nft::mark_outward() + nft::verdict(NF_ACCEPT);
  nft::commit(rules, nft::rule("loopback", steps, nft::kFirst));
}

}  // namespace corral::sandbox
