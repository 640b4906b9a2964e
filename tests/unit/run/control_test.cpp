#include "run/control/control.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <thread>

#include "../record/scratch_state.h"
#include "run/control/socket.h"

namespace corral::run {
namespace {

using Asked = ControlRequest::Kind;

class NetworkThatKeepsRules : public network::Network {
 public:
  plan::Provisions take_provisions() override { return {}; }
  void attach(sandbox::Sandbox& /*sandbox*/, Ask /*ask*/) override {}
  void finish() override {}
  void allow(const policy::NetworkRule& rule) override {
    if (rule.name == "forbidden.test") throw Error("forbidden", {{"label", "action"}});
    rules.push_back(rule);
  }
  policy::PortMapping publish(const policy::Setting<policy::PortMapping>& port,
                              sandbox::Sandbox& /*sandbox*/) override {
    return port.value;
  }
  [[nodiscard]] std::vector<policy::Setting<policy::PortMapping>> published() const override {
    return {};
  }
  Route route(const Endpoint& /*destination*/) override { return Route::Inside; }
  void accept(const Endpoint& /*destination*/, Fd /*client*/) override {}

  std::vector<policy::NetworkRule> rules;
};

class ControlTest : public record::ScratchState {
 protected:
  void start(bool ask) {
    record_ = std::make_unique<record::RunRecord>(locations_, std::vector<std::string>{"agent"});
    control_ = std::make_unique<Control>(locations_, *record_, network_, loop_, ask);
  }

  [[nodiscard]] std::string socket_path() const {
    return locations_.project_state + "/" + record_->stored().socket_name();
  }

  // Runs the loop for as long as the client takes.
  void while_serving(const std::function<void()>& client) {
    std::thread thread([&] {
      EXPECT_NO_THROW(client());
      loop_.post([this] { loop_.stop(); });
    });
    loop_.run();
    thread.join();
  }

  std::vector<WaitingHost> send_text(const std::string& message) {
    std::string reply;
    while_serving([&] { reply = exchange_with_run(record_->stored(), message); });
    return decode_reply(reply);
  }

  std::vector<WaitingHost> send(const ControlRequest& request) {
    return send_text(encode_request(request));
  }

  [[nodiscard]] Channel connect_plainly() const {
    Channel channel(Fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)));
    sockaddr_un address{AF_UNIX};
    socket_path().copy(address.sun_path, sizeof address.sun_path - 1);
    check(connect(channel.fd(), reinterpret_cast<sockaddr*>(&address), sizeof address), "connect");
    return channel;
  }

  EventLoop loop_;
  NetworkThatKeepsRules network_;
  std::unique_ptr<record::RunRecord> record_;
  std::unique_ptr<Control> control_;
};

TEST_F(ControlTest, AddsAndLogsARuleThroughALongPath) {
  locations_.project_state += "/" + std::string(200, 'a');
  start(false);
  send({Asked::Allow, "example.test:8080", true});
  ASSERT_EQ(network_.rules.size(), 1U);
  EXPECT_TRUE(network_.rules[0].matches("example.test", 8080));
  EXPECT_TRUE(network_.rules[0].allow_private);
  EXPECT_EQ(read_run().tallies.at(1).event.rule, "example.test:8080");

  struct stat status {};
  ASSERT_EQ(stat(socket_path().c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 077, 0U);
  control_.reset();
  EXPECT_NE(stat(socket_path().c_str(), &status), 0);
}

TEST_F(ControlTest, RefusesWhatItCannotDoAndLogsNoRule) {
  start(false);
  EXPECT_EQ(record::refusal_of([&] { send({Asked::Allow, "forbidden.test"}); }), "forbidden");
  EXPECT_THROW(send({Asked::Allow, "not a host"}), Error);
  EXPECT_TRUE(record::mentions(record::refusal_of([&] {
                                 send({Asked::Refuse, "a.test"});
                               }),
                               "without --ask"));
  EXPECT_TRUE(record::mentions(record::refusal_of([&] { send_text("\xff{"); }), "malformed"));
  EXPECT_TRUE(record::mentions(record::refusal_of([&] { send_text(R"({"version":2})"); }),
                               "another version"));
  EXPECT_TRUE(record::mentions(record::refusal_of([&] { send_text(R"({"version":1})"); }),
                               "does not know"));
  const std::string huge =
      R"({"version":1,"request":"allow","rule":")" + std::string(9000, 'a') + "\"}";
  EXPECT_TRUE(record::mentions(record::refusal_of([&] { send_text(huge); }), "longer than"));
  EXPECT_TRUE(network_.rules.empty());
  EXPECT_TRUE(read_run().tallies.empty());
}

TEST_F(ControlTest, RefusesAPeerWithoutProofThatItIsOutside) {
  start(false);
  const Fd wrong(open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC));
  for (const std::vector<int>& proof : {std::vector<int>{}, std::vector<int>{wrong.get()}}) {
    Channel::Message reply;
    while_serving([&] {
      const Channel channel = connect_plainly();
      channel.send(encode_request({Asked::Allow, "a.test"}), proof);
      channel.receive(reply);
    });
    EXPECT_TRUE(record::mentions(reply.bytes, "listens only to the user")) << reply.bytes;
  }
  EXPECT_TRUE(network_.rules.empty());
}

TEST_F(ControlTest, IgnoresARequestThatItsSenderGaveUpOn) {
  start(false);
  const Fd proof(open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC));
  connect_plainly().send(encode_request({Asked::Allow, "a.test"}), std::array{proof.get()});
  send({Asked::Allow, "b.test"});
  ASSERT_EQ(network_.rules.size(), 1U);
  EXPECT_EQ(network_.rules[0].name, "b.test");
}

TEST_F(ControlTest, SilentClientsDoNotShutTheUserOut) {
  start(false);
  std::vector<Channel> silent(Control::kMaxClients * 3);
  while_serving([&] {
    for (Channel& channel : silent) channel = connect_plainly();
  });
  send({Asked::Allow, "a.test"});
  EXPECT_EQ(network_.rules.size(), 1U);
  Channel::Message none;
  EXPECT_EQ(silent.front().receive(none), Channel::Status::Closed);
}

TEST_F(ControlTest, AQuestionIsAnnouncedOnceAndAnsweredAfterItsRuleIsAdded) {
  testing::internal::CaptureStderr();
  start(true);
  std::vector<std::string> answers;
  for (const char* host : {"a.test", "a.test", "b.test"}) {
    control_->asker()(host, 0, [&, host](bool allowed) {
      answers.push_back(host + std::string(allowed && !network_.rules.empty() ? " yes" : " no"));
    });
  }
  EXPECT_EQ(send({}).size(), 2U);
  EXPECT_EQ(send({Asked::Allow, "a.test"}).size(), 1U);
  EXPECT_EQ(send({Asked::Refuse, "b.test"}).size(), 0U);
  EXPECT_EQ(answers, (std::vector<std::string>{"a.test yes", "a.test yes", "b.test no"}));
  EXPECT_EQ(network_.rules.size(), 1U);
  control_.reset();
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "corral: a.test waits 60 s for your answer\n"
            "  answer in another terminal:  corral allow " +
                record_->id() + "\n");
}

class QuestionsTest : public testing::Test {
 protected:
  bool ask(const std::string& host, std::uint16_t port = 0) {
    return questions_.ask(host, port, [this](bool allowed) {
      ++(allowed ? allowed_ : denied_);
      loop_.stop();
    });
  }

  EventLoop loop_;
  Questions questions_{loop_, std::chrono::milliseconds(1)};
  int allowed_ = 0;
  int denied_ = 0;
};

TEST_F(QuestionsTest, SilenceIsANoAndTheHostMayAskAgain) {
  ask("a.test");
  loop_.run();
  EXPECT_EQ(denied_, 1);
  EXPECT_TRUE(ask("a.test"));
}

TEST_F(QuestionsTest, ARefusedHostIsNotAskedAboutAgain) {
  questions_.settle(policy::parse_network_rule("*.test", {}), false);
  EXPECT_FALSE(ask("a.test"));
  EXPECT_EQ(denied_, 1);
}

TEST_F(QuestionsTest, AnAnswerCoversOnlyItsPorts) {
  for (const int port : {0, 443, 22}) ask("a.test", static_cast<std::uint16_t>(port));
  ask("2001:db8::1", 443);
  questions_.settle(policy::parse_network_rule("a.test", {}), true);
  EXPECT_EQ(allowed_, 2);
  ASSERT_EQ(questions_.waiting().size(), 2U);
  EXPECT_EQ(questions_.waiting()[0].rule, "a.test:22");
  EXPECT_EQ(questions_.waiting()[1].rule, "[2001:db8::1]:443");
}

TEST_F(QuestionsTest, TheQueueIsBounded) {
  for (std::size_t index = 0; index < Questions::kMaxHosts + 3; ++index) {
    ask("h" + std::to_string(index) + ".test");
  }
  EXPECT_EQ(denied_, 3);
  for (std::size_t index = 0; index < Questions::kMaxAskersOfAHost; ++index) ask("h0.test");
  EXPECT_EQ(denied_, 4);
}

TEST_F(QuestionsTest, ANameThatWouldWidenTheRuleIsNeverShown) {
  for (const char* host : {"*", "*.test", "localhost:22", "preset:npm", "a b", "\x1b[2J", ""}) {
    EXPECT_FALSE(ask(host)) << host;
  }
  EXPECT_EQ(denied_, 7);
}

}  // namespace
}  // namespace corral::run
