#include "cli/serve/served_sandbox.h"

#include "base/children.h"
#include "base/files.h"
#include "base/path.h"
#include "base/report.h"
#include "base/shortage.h"
#include "cli/outcome_json.h"
#include "workspace/review/stage/review.h"

namespace corral::cli {
namespace {

constexpr std::chrono::milliseconds kEventInterval{50};
constexpr std::chrono::milliseconds kEndInterval{5};

}  // namespace

ServedSandbox::ServedSandbox(EventLoop& loop, RpcWire& wire, run::SandboxLink link,
                             std::optional<NewSandbox> made, bool is_kept)
    : loop_(loop), wire_(wire), link_(std::move(link)), made_(std::move(made)), is_kept_(is_kept) {
  ending_ =
      loop_.on_readable(made_ ? made_->fd() : link_.supervisor.fd(), [this] { look_for_end(); });
}

// A supervisor closes its links a moment before it has cleared up.
void ServedSandbox::look_for_end() {
  ending_.cancel();
  if (link_.run.is_live()) {
    ending_ = loop_.after(kEndInterval, [this] { look_for_end(); });
    return;
  }
  if (watched_) tell_events();
  watching_.cancel();
  watched_.reset();
  outcome_ = ending_json(link_.run).set("messages", made_ ? made_->take_messages() : "");
  if (made_) wait_for_child(made_->supervisor());
  made_.reset();
  link_.sessions = {};
  link_.supervisor = {};
  wire_.notify("ended", Json::object({{"sandbox", id()}, {"outcome", *outcome_}}));
  for (const std::function<void()>& handler : std::exchange(on_end_, {})) handler();
}

bool ServedSandbox::has_own_review() const {
  return has_entry(join_path(workspace::reviews_folder(link_.run.project_state), id()));
}

bool ServedSandbox::has_review() const {
  return has_own_review() || workspace::find_review(link_.run.project_state, id());
}

const run::SandboxLink& ServedSandbox::live_link() const {
  if (!has_ended()) return link_;
  const std::optional<std::string> limit = outcome()["limit"].text();
  throw RpcError("ended",
                 "sandbox " + id() + " has ended" + (limit ? ", at its limit on " + *limit : ""));
}

Json ServedSandbox::describe() {
  return Json::object({{"sandbox", id()},
                       {"project", project()},
                       {"reviewed", is_reviewed()},
                       {"messages", made_ ? made_->take_messages() : ""}});
}

// If the link is closed, the supervisor is on its way out.
void ServedSandbox::end(run::LinkOrder order) {
  if (order == run::LinkOrder::Stop) is_kept_ = true;
  const std::string byte(1, static_cast<char>(order));
  if (!has_ended() && link_.supervisor.send(byte) == Channel::Status::Failed)
    throw_if_shortage("stop sandbox", id());
}

void ServedSandbox::when_ended(std::function<void()> handler) {
  has_ended() ? handler() : on_end_.push_back(std::move(handler));
}

void ServedSandbox::end_check() {
  if (--checks_ > 0) return;
  for (const std::function<void()>& handler : std::exchange(after_checks_, {})) handler();
}

bool ServedSandbox::wait_for_checks(std::function<void()> handler) {
  if (checks_ > 0) after_checks_.push_back(std::move(handler));
  return checks_ > 0;
}

Json ServedSandbox::events() const {
  record::RecordReader reader(link_.run);
  reader.read_more();
  Json all = Json::array();
  for (const auto& [number, tally] : reader.log().tallies) {
    if (tally.event.kind != record::Event::Kind::Exec) all.push(record::event_line(tally));
  }
  return all;
}

void ServedSandbox::watch() {
  if (watched_) return;
  watched_.emplace(live_link().run).read_more();
  tell_events();
}

void ServedSandbox::tell_events() {
  watching_ = loop_.after(kEventInterval, [this] { tell_events(); });
  try {
    for (const std::uint64_t number : watched_.value().read_more()) {
      const record::Tally& tally = watched_.value().log().tallies.at(number);
      if (tally.event.kind == record::Event::Kind::Exec) continue;
      wire_.notify("event",
                   Json::object({{"sandbox", id()}, {"event", record::event_line(tally)}}));
    }
  } catch (const Error& error) {
    watching_.cancel();
    report(error);
  }
}

}  // namespace corral::cli
