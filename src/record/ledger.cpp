#include "record/ledger.h"

#include <tuple>

#include "record/scrub.h"

namespace corral::record {

bool Ledger::ByEvent::operator()(const Tally* left, const Tally* right) const {
  const auto key = [](const Tally* tally) {
    const Event& event = tally->event;
    return std::tie(event.kind, event.allowed, tally->overflow, event.host, event.port, event.path,
                    event.method, event.rule, event.reason, event.fix, event.package);
  };
  return key(left) < key(right);
}

const Tally& Ledger::add(const Event& event, const std::string& time) {
  Tally& tally = find_or_open({.time = time, .event = scrub(event)});
  ++tally.totals.count;
  tally.totals.bytes_sent += event.bytes_sent;
  tally.totals.bytes_received += event.bytes_received;
  tally.totals.last_time = time;
  return tally;
}

Tally& Ledger::find_or_open(Tally wanted) {
  auto found = index_.find(&wanted);
  if (found == index_.end() && !take_room(wanted.event)) {
    wanted.event = {wanted.event.kind, wanted.event.allowed};
    wanted.overflow = true;
    found = index_.find(&wanted);
  }
  if (found != index_.end()) return **found;
  wanted.number = tallies_.size() + 1;
  Tally& opened = tallies_.emplace_back(std::move(wanted));
  index_.insert(&opened);
  return opened;
}

bool Ledger::take_room(const Event& event) {
  Used& used = used_[{event.kind, event.allowed}];
  // A large project installs thousands of packages, and reads as many files.
  const std::size_t shares =
      event.kind == Event::Kind::Package || event.kind == Event::Kind::File ? 10 : 1;
  if (used.tallies >= shares * kMaxTallies || used.text_bytes >= shares * kMaxTextBytes)
    return false;
  ++used.tallies;
  used.text_bytes += event.host.size() + event.method.size() + event.path.size() +
                     event.rule.size() + event.reason.size() + event.fix.size() +
                     event.package.size();
  return true;
}

}  // namespace corral::record
