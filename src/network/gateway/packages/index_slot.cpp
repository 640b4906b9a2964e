#include "network/gateway/packages/index_slot.h"

#include <algorithm>
#include <list>

#include "network/gateway/reactor.h"

namespace corral::network {
namespace {

// A place in the queue, of which the first few are the slots.
class QueuePlace {
 public:
  QueuePlace() : place_(queue().insert(queue().end(), this)) {}
  QueuePlace(const QueuePlace&) = delete;
  QueuePlace& operator=(const QueuePlace&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): ending the gateway closes the network
  ~QueuePlace() {
    queue().erase(place_);
    if (queue().size() >= kMaxIndexesHeld) {
      (*std::next(queue().begin(), kMaxIndexesHeld - 1))->moved_up.notify();
    }
  }

  [[nodiscard]] bool is_slot() const {
    const auto end = std::next(queue().begin(), std::min(queue().size(), kMaxIndexesHeld));
    return std::find(queue().begin(), end, this) != end;
  }

  Signal moved_up;

 private:
  static std::list<QueuePlace*>& queue() {
    static std::list<QueuePlace*> the_queue;
    return the_queue;
  }

  std::list<QueuePlace*>::iterator place_;
};

}  // namespace

Task<std::shared_ptr<void>> take_index_slot() {
  const auto place = std::make_shared<QueuePlace>();
  while (!place->is_slot()) co_await place->moved_up.wait();
  co_return place;
}

}  // namespace corral::network
