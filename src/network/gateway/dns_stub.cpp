#include "network/gateway/dns_stub.h"

#include <array>

#include "network/gateway/supervisor.h"

namespace corral::network {
namespace {

constexpr std::size_t kMaxOpenLookups = 64;
constexpr std::size_t kMaxQueryBytes = 512;  // the question comes first, and the rest is ignored

}  // namespace

DnsStub::DnsStub(Fd socket) : socket_(std::move(socket)), serving_(serve()) {
  serving_.start();
}

Task<> DnsStub::serve() {
  while (true) {
    while (open_.size() >= kMaxOpenLookups) co_await answered_.wait();
    if (receive_one()) {
      co_await yield();
    } else {
      co_await socket_.readable();
    }
  }
}

bool DnsStub::receive_one() {
  std::array<char, kMaxQueryBytes> datagram{};
  SocketAddress asker;
  const ssize_t size = recvfrom(socket_.fd(), datagram.data(), datagram.size(), MSG_DONTWAIT,
                                asker.get(), &asker.length);
  if (size < 0) return false;
  std::optional<protocol::DnsQuery> query =
      protocol::DnsQuery::parse({datagram.data(), static_cast<std::size_t>(size)});
  if (!query) return true;
  Question question{std::move(*query), asker};
  const std::string& name = question.query.name;
  // Programs look up their own addresses all the time, and no rule could allow that.
  if (name.empty() || name.ends_with(".in-addr.arpa") || name.ends_with(".ip6.arpa")) {
    reply(question, 0);
  } else {
    tell_supervisor(protocol::wire::Lookup{++last_id_, name});
    open_.emplace(last_id_, std::move(question));
  }
  return true;
}

void DnsStub::answer(const protocol::wire::Answer& answer) {
  const auto question = open_.extract(answer.lookup);
  if (!question.empty()) reply(question.mapped(), answer.stand_in);
  answered_.notify();
}

void DnsStub::reply(const Question& question, std::uint32_t address) {
  const std::string datagram = question.query.answer(address);
  sendto(socket_.fd(), datagram.data(), datagram.size(), MSG_DONTWAIT, question.asker.get(),
         question.asker.length);
}

}  // namespace corral::network
