#include "network/dialer/fake_addresses.h"

namespace corral::network {
namespace {

constexpr int kFakeHostBits = 32 - plan::kFakePrefixBits;
constexpr std::uint32_t kFirstFakeAddress = kProxyAddress + 1;
// Less the network's own address, the sandbox's, the proxy's and the broadcast address.
constexpr std::uint32_t kFakeAddressCount = (1U << kFakeHostBits) - 4;

}  // namespace

std::uint32_t FakeAddresses::address_for(const std::string& name) {
  if (const auto known = addresses_.find(name); known != addresses_.end()) return known->second;
  if (names_.size() == kMaxNames) {
    addresses_.erase(names_.front());
    names_.pop_front();
    oldest_slot_ = (oldest_slot_ + 1) % kFakeAddressCount;
  }
  const auto slot = static_cast<std::uint32_t>((oldest_slot_ + names_.size()) % kFakeAddressCount);
  return addresses_[names_.emplace_back(name)] = kFirstFakeAddress + slot;
}

const std::string* FakeAddresses::name_at(const IpAddress& address) const {
  const std::uint32_t slot = address.v4_number() - kFirstFakeAddress;
  if (!address.is_v4() || slot >= kFakeAddressCount) return nullptr;
  const std::uint32_t index = (slot + kFakeAddressCount - oldest_slot_) % kFakeAddressCount;
  return index < names_.size() ? &names_[index] : nullptr;
}

}  // namespace corral::network
