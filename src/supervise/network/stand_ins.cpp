#include "supervise/network/stand_ins.h"

namespace corral {
namespace {

constexpr int kStandInHostBits = 32 - kStandInPrefixBits;
constexpr std::uint32_t kFirstStandIn = kProxyAddress + 1;
// Less the network's own address, the sandbox's, the proxy's and the broadcast address.
constexpr std::uint32_t kStandInSlots = (1U << kStandInHostBits) - 4;

}  // namespace

std::uint32_t StandIns::address_for(const std::string& name) {
  if (const auto known = addresses_.find(name); known != addresses_.end()) return known->second;
  if (names_.size() == kMaxNames) {
    addresses_.erase(names_.front());
    names_.pop_front();
    oldest_slot_ = (oldest_slot_ + 1) % kStandInSlots;
  }
  const auto slot = static_cast<std::uint32_t>((oldest_slot_ + names_.size()) % kStandInSlots);
  return addresses_[names_.emplace_back(name)] = kFirstStandIn + slot;
}

const std::string* StandIns::name_at(const IpAddress& address) const {
  const std::uint32_t slot = address.v4_number() - kFirstStandIn;
  if (!address.is_v4() || slot >= kStandInSlots) return nullptr;
  const std::uint32_t index = (slot + kStandInSlots - oldest_slot_) % kStandInSlots;
  return index < names_.size() ? &names_[index] : nullptr;
}

}  // namespace corral
