#include "gateway/packed_session.h"

#include <openssl/ssl.h>
#include <sys/mman.h>

#include <bit>
#include <cstdlib>
#include <utility>

#include "gateway/openssl.h"

namespace corral {
namespace {

constexpr std::size_t kWordsPerMask = 64;
constexpr std::size_t kBytesPerMask = kWordsPerMask * sizeof(std::uint64_t);
constexpr std::size_t kWorthPacking = 4096;

// Between a session's constructor or destructor and OpenSSL's allocator.
struct SessionPages {
  bool wanted = false;  // for the next allocation, which in SSL_new is the session itself
  void* start = nullptr;
  std::size_t size = 0;
};

SessionPages& pages_in_hand() {
  static SessionPages pages;
  return pages;
}

// The latest used is the last.
std::list<PackedSession*>& unpacked_sessions() {
  static std::list<PackedSession*> sessions;
  return sessions;
}

void* map_zeros(void* place, std::size_t size, int protection) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (place == nullptr ? 0 : MAP_FIXED);
  void* start = mmap(place, size, protection, flags, -1, 0);
  if (start != MAP_FAILED) return start;
  if (place != nullptr) std::abort();  // the pages may be gone, and their address given to another
  return nullptr;
}

// NOLINTBEGIN(cppcoreguidelines-no-malloc): these stand in for OpenSSL's own calls of them
void* allocate_for_openssl(std::size_t size, const char* /*file*/, int /*line*/) {
  SessionPages& pages = pages_in_hand();
  if (!std::exchange(pages.wanted, false) || size < kWorthPacking) return std::malloc(size);
  pages.size = (size + kBytesPerMask - 1) / kBytesPerMask * kBytesPerMask;
  return pages.start = map_zeros(nullptr, pages.size, PROT_READ | PROT_WRITE);
}

void* resize_for_openssl(void* block, std::size_t size, const char* /*file*/, int /*line*/) {
  return std::realloc(block, size);
}

void free_for_openssl(void* block, const char* /*file*/, int /*line*/) {
  SessionPages& pages = pages_in_hand();
  if (block == nullptr || block != pages.start) return std::free(block);
  munmap(std::exchange(pages.start, nullptr), pages.size);
}
// NOLINTEND(cppcoreguidelines-no-malloc)

}  // namespace

void PackedSession::take_over_allocation() {
  CRYPTO_set_mem_functions(allocate_for_openssl, resize_for_openssl, free_for_openssl);
}

PackedSession::PackedSession(SSL_CTX* context) {
  pages_in_hand().wanted = true;
  session_ = SSL_new(context);
  const SessionPages pages = std::exchange(pages_in_hand(), {});
  must(session_);
  pages_ = static_cast<std::uint64_t*>(pages.start);
  words_ = pages.size / sizeof *pages_;
  if (pages_ != nullptr) place_ = unpacked_sessions().insert(unpacked_sessions().end(), this);
}

PackedSession::~PackedSession() {
  if (!packed_.empty()) {
    unpack();
  } else if (pages_ != nullptr) {
    unpacked_sessions().erase(place_);
  }
  pages_in_hand() = {false, pages_, words_ * sizeof *pages_};
  SSL_free(session_);
}

SSL* PackedSession::get() {
  if (pages_ == nullptr) return session_;
  std::list<PackedSession*>& sessions = unpacked_sessions();
  if (packed_.empty()) {
    sessions.splice(sessions.end(), sessions, place_);
  } else {
    place_ = sessions.insert(sessions.end(), this);
    unpack();
  }
  for (; sessions.size() > kMaxUnpacked; sessions.pop_front()) sessions.front()->pack();
  return session_;
}

void PackedSession::pack() {
  std::vector<std::uint64_t> packed;
  packed.reserve(words_ + words_ / kWordsPerMask);
  for (std::size_t first = 0; first < words_; first += kWordsPerMask) {
    std::uint64_t& mask = packed.emplace_back();
    for (std::size_t bit = 0; bit < kWordsPerMask; ++bit) {
      if (pages_[first + bit] == 0) continue;
      mask |= std::uint64_t{1} << bit;
      packed.push_back(pages_[first + bit]);
    }
  }
  packed_.assign(packed.begin(), packed.end());
  map_zeros(pages_, words_ * sizeof *pages_, PROT_NONE);
}

void PackedSession::unpack() {
  map_zeros(pages_, words_ * sizeof *pages_, PROT_READ | PROT_WRITE);
  const std::vector<std::uint64_t> packed = std::exchange(packed_, {});
  auto next = packed.begin();
  for (std::size_t first = 0; first < words_; first += kWordsPerMask) {
    for (std::uint64_t mask = *next++; mask != 0; mask &= mask - 1) {
      pages_[first + std::countr_zero(mask)] = *next++;
    }
  }
}

}  // namespace corral
