#include "network/broker/keeper.h"

#include <unistd.h>

#include <csignal>
#include <deque>
#include <optional>

#include "base/long_messages.h"
#include "base/report.h"
#include "base/shortage.h"
#include "network/secrets/github/access.h"
#include "network/secrets/login.h"
#include "network/secrets/messages.h"
#include "network/trust_store.h"

namespace corral::network {
namespace {

// The gateway asks one at a time for each of up to 4,096 connections.
constexpr std::size_t kMaxOpenQuestions = 16384;

class Keeper {
 public:
  void run() {
    const EventLoop::Wait orders = loop_.on_readable(supervisor_.fd(), [this] { take_order(); });
    const EventLoop::Wait questions = loop_.on_readable(gateway_.fd(), [this] { take_question(); });
    loop_.run();
  }

 private:
  void take_order() {
    vault_.reset();
    const std::optional<std::string> bytes = receive_long(supervisor_);
    if (bytes && send_long(supervisor_, encode_vault_answer(answer_order(*bytes)))) return;
    throw_if_shortage("speak between the broker and corral");
    loop_.stop();
  }

  VaultAnswer answer_order(std::string_view bytes) {
    order_ = decode_vault_order(bytes);
    if (order_) return open_vault(*order_);
    return Failure{"corral-broker is from another build than corral",
                   {{"install corral again", "cmake --install build"}}};
  }

  VaultAnswer open_vault(const VaultOrder& order) try {
    answers_.clear();
    open_questions_ = 0;
    for (Channel::Message old; gateway_.receive(old) == Channel::Status::Done;) continue;
    Vault& vault = vault_.emplace(order.spec, order.host, order.locations, loop_);
    const WritablePaths writable(order.spec, order.locations);
    hold_login(order, without_writable_roots(order.host, writable), vault);
    if (auto token = repository_token(order)) vault.add(std::move(*token));
    return vault.contents(order);
  } catch (const Error& error) {
    vault_.reset();
    return Failure{error.what(), error.fixes()};
  }

  // The gateway has read the sandbox's bytes. If it asks for anything else, the broker ends.
  void take_question() {
    Channel::Message message;
    const Channel::Status status = gateway_.receive(message);
    if (status == Channel::Status::WouldBlock) return;
    if (status == Channel::Status::Failed) throw_errno("read the gateway's question");
    if (status != Channel::Status::Done) return loop_.stop();
    const auto question = protocol::wire::decode_request(message.bytes);
    const auto take = [this](const auto& body) {
      if constexpr (requires { this->handle(body); }) return this->handle(body);
      return false;
    };
    if (!question || !vault_ || open_questions_ >= kMaxOpenQuestions ||
        !std::visit(take, *question)) {
      throw Error("the gateway broke the protocol with the broker");
    }
  }

  bool handle(const protocol::wire::WantSecret& question) {
    vault_->fetch(question.placeholder, answer_to(question.id));
    return true;
  }

  bool handle(const protocol::wire::SecretRejected& news) {
    vault_->note_rejected(news.placeholder, news.generation);
    return true;
  }

  bool handle(const protocol::wire::OwnRequest& question) {
    return vault_->serve({question.host, question.port}, question, answer_to(question.id));
  }

  std::function<void(protocol::wire::Order)> answer_to(protocol::wire::Id id) {
    ++open_questions_;
    return [this, id](protocol::wire::Order answer) {
      if (auto* secret = std::get_if<protocol::wire::SecretValue>(&answer)) secret->id = id;
      if (auto* reply = std::get_if<protocol::wire::OwnReply>(&answer)) reply->id = id;
      answers_.push_back(protocol::wire::encode_order(answer));
      send_answers();
    };
  }

  // It never waits for the gateway, which may be waiting for it.
  void send_answers() {
    for (; !answers_.empty(); answers_.pop_front(), --open_questions_) {
      const Channel::Status status = gateway_.send(answers_.front());
      if (status == Channel::Status::Failed) throw_errno("answer the gateway");
      if (status != Channel::Status::WouldBlock) continue;
      writable_ = loop_.on_writable(gateway_.fd(), [this] { send_answers(); });
      return;
    }
    writable_.cancel();
  }

  EventLoop loop_;
  Channel supervisor_{Fd(STDIN_FILENO)};
  Channel gateway_{Fd(kBrokersGatewayFd)};
  std::optional<VaultOrder> order_;
  std::optional<Vault> vault_;
  std::deque<std::string> answers_;
  std::size_t open_questions_ = 0;
  EventLoop::Wait writable_;
};

}  // namespace

void keep_secrets() {
  // It shares corral's terminal, and ends when corral does.
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTOU}) {
    static_cast<void>(std::signal(number, SIG_IGN));
  }
  hide_own_memory();
  Keeper keeper;
  try {
    keeper.run();
  } catch (const Error& error) {
    report(error);  // before its link closes, at which corral ends it
  }
}

}  // namespace corral::network
