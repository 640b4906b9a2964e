#include "run/supervise.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/path.h"
#include "base/report.h"
#include "base/test_switches.h"
#include "bridge/bridges.h"
#include "network/network.h"
#include "network/secrets/broker_link.h"
#include "policy/floor.h"
#include "record/plan_json.h"
#include "record/run_record.h"
#include "run/control/control.h"
#include "run/control/exec_sessions.h"
#include "run/conversations/conversations.h"
#include "run/editor/editor_bridge.h"
#include "run/file_trace.h"
#include "run/grants/live_grants.h"
#include "run/guarding.h"
#include "run/held_report.h"
#include "run/hints/hints.h"
#include "run/left_behind.h"
#include "run/limit_report.h"
#include "run/prepare/make_plan.h"
#include "sandbox/leftovers.h"
#include "sandbox/sandbox.h"
#include "sandbox/writable_places.h"
#include "terminal/detach/detach.h"
#include "terminal/named_descriptors.h"
#include "terminal/no_streams.h"
#include "terminal/recording.h"
#include "terminal/signals.h"
#include "terminal/streams.h"
#include "worker/pool.h"
#include "workspace/review/apply/transaction.h"
#include "workspace/review/stage/staging.h"
#include "workspace/scan/launch_scan.h"

namespace corral::run {
namespace {

// How long a command has to end by itself after corral is told to.
constexpr std::chrono::seconds kGracePeriod{5};
// The launch's workers are kept this long, for a short run's end.
constexpr std::chrono::seconds kWorkersLife{1};

int exit_status(const sandbox::Outcome& outcome) {
  if (outcome.kind == sandbox::Outcome::Kind::Exited) return outcome.code;
  if (outcome.kind == sandbox::Outcome::Kind::Killed) return kExitSignalBase + outcome.code;
  return outcome.limit == sandbox::Limit::Timeout ? kExitTimeout : kExitSignalBase + SIGKILL;
}

record::RunEnd as_run_end(const sandbox::Outcome& outcome) {
  constexpr std::array kKinds = {"exited", "killed", "over-limit"};
  constexpr std::array kLimits = {"memory", "cpu", "max_pids", "max_fds", "disk", "timeout"};
  return {exit_status(outcome),
          kKinds.at(static_cast<std::size_t>(outcome.kind)),
          outcome.limit ? kLimits.at(static_cast<std::size_t>(*outcome.limit)) : "",
          outcome.usage.cpu,
          outcome.usage.peak_memory,
          outcome.usage.peak_processes};
}

std::shared_ptr<terminal::Recording> start_recording(const plan::Plan& plan,
                                                     const record::StoredRun& run) {
  if (!plan.run.records_output) return nullptr;
  report("recording to " + abbreviate(run.recording_path(), plan.locations.home));
  return std::make_shared<terminal::Recording>(run.recording_path());
}

record::RunRecord open_record(const plan::Plan& plan) {
  return {plan.locations, plan.launch.command.words, plan.run.invocation.name};
}

// Nothing for a live run. Ctrl-C may end it while it copies a project.
std::unique_ptr<workspace::Staging> stage_if_reviewed(const plan::Plan& plan,
                                                      const std::string& run_id, bool quiet,
                                                      const Creation* creation) {
  if (plan.launch.staged.empty()) return nullptr;
  prepare_host(plan);
  const workspace::Staging::Options options{creation != nullptr,
                                            creation != nullptr ? creation->snapshot : ""};
  return with_error_code(ErrorCode::Workspace, [&] {
    return std::make_unique<workspace::Staging>(plan, run_id, quiet, options);
  });
}

std::unique_ptr<terminal::Streams> streams_of_command(const plan::Plan& plan,
                                                      const record::StoredRun& run) {
  return terminal::prepare_streams(
      start_recording(plan, run),
      sandbox::OutputReserve(sandbox::asked_reserve(plan.launch.limits)),
      terminal::named_descriptors(plan.launch));
}

class Run {
 public:
  Run(plan::Plan plan, network::RunSecrets secrets, const RunOptions& options)
      : scan_(std::move(plan), options.quiet),
        console_(options.console),
        is_created_(options.creation != nullptr),
        record_(open_record(scan_.covered_plan())),
        staging_(
            stage_if_reviewed(scan_.covered_plan(), record_.id(), options.quiet, options.creation)),
        plan_(staging_ ? staging_->staged_plan() : scan_.covered_plan()),
        hints_(plan_, record_, loop_, options.quiet),
        bridges_(bridge::make_bridges(plan_, record_, loop_, options.quiet)),
        network_(with_error_code(ErrorCode::Network,
                                 [&] {
                                   return network::prepare_network(plan_.network, plan_.locations,
                                                                   std::move(secrets), loop_,
                                                                   hints_, options.gateway);
                                 })),
        signals_(loop_, [this](int number) { on_signal(number); }),
        sessions_(record_, loop_, console_, options.creation),
        streams_(options.creation != nullptr ? terminal::no_streams()
                                             : streams_of_command(plan_, record_.stored())) {}

  void use_mcp_servers(bridge::McpLinks links) {
    if (bridges_) bridges_->use_mcp_servers(std::move(links));
  }

  [[nodiscard]] const record::StoredRun& stored() const { return record_.stored(); }

  ~Run() {
    if (editor_ != nullptr) editor_->stop();
  }

  void start(EditorBridge* editor, const policy::Policy* policy) {
    editor_ = editor;
    prepare_host(plan_);
    sandbox::CommandStreams streams = streams_->take_command_side();
    has_terminal_ = streams.terminal.has_value();
    sessions_.prepare(plan_, streams);
    plan::LaunchSpec spec = plan::with_provisions(plan_.launch, network_->take_provisions());
    if (editor_ != nullptr) editor_->prepare(plan_, spec);
    if (bridges_) spec = bridges_->prepare(std::move(spec));
    launched_.emplace(guarding_.prepare(std::move(spec), streams));
    sandbox_ = sandbox::launch(*launched_, std::move(streams), loop_, *network_, sandbox_events());
    if (staging_) staging_->note_launch();
    control_->on_session_request([this, policy](const ControlRequest& request) {
      return request.is_grant() ? grant(request, policy) : sessions_.answer(request, *sandbox_);
    });
    announce_ports();
    if (console_ != nullptr) terminal::announce_start(*console_, record_.stored());
    hints_.start(sandbox_->activity(), launched_->command.environment);
    if (staging_ && !is_created_) hints_.watch_for_host_edits();
    network_->attach(*sandbox_, control_->asker());
    if (bridges_)
      bridges_->attach(*streams_, [this](std::uint16_t port) { publish_for_link(port); });
    streams_->start(sandbox_->take_terminal());
    if (editor_ != nullptr) editor_->start(loop_, record_);
    scan_.resume(plan_, sandbox_->take_late_covers());
    workers_end_ = loop_.after(kWorkersLife, worker::end_idle_workers);
    sessions_.greet_creator(*sandbox_);
  }

  int finish(bool quiet) {
    await_outcome();
    end_stage("supervisor: wait for the command");
    is_over_ = true;
    grace_.cancel();
    scan_.stop_covering();
    if (bridges_) bridges_->stop();
    network_->finish();
    hints_.stop();
    // Until then init stays, to note the time if corral is killed.
    guarding_.sweep(quiet, [this] { sandbox_->begin_teardown(); });
    sandbox_.reset();
    end_stage("supervisor: sweep");
    if (staging_ && sessions_.is_discarded()) staging_->discard();
    const std::vector<Error> staged = staging_ ? staging_->finish(quiet) : std::vector<Error>();
    if (editor_ != nullptr) editor_->finish([this] { streams_->finish(); });
    hints_.finish(exit_status(*outcome_));
    record_.finish(as_run_end(*outcome_));
    streams_->finish();
    return_conversations(plan_);
    if (outcome_->leftovers.count > 0 && !sessions_.is_discarded())
      report(sandbox::explain_leftovers(outcome_->leftovers));
    if (outcome_->lost_engine && !outcome_->limit)
      report(
          "the container engine or its file server was ended during the run, and its containers "
          "with it");
    if (outcome_->limit) report(explain_limit(*outcome_, plan_.launch.limits));
    if (!quiet) write_all(STDERR_FILENO, record_.blocked_summary());
    if (editor_ != nullptr && !quiet) editor_->conclude(record_.id());
    hints_.conclude();
    if (bridges_) bridges_->conclude();
    for (const Error& note : staged) report(note);
    scan_.conclude();
    guarding_.conclude(quiet);
    return exit_status(*outcome_);
  }

 private:
  // Nobody reads what a created sandbox says after its launch, so the record gets the reason.
  void await_outcome() try {
    while (!outcome_) loop_.run();
  } catch (const Error& error) {
    if (is_created_) {
      record_.add({.kind = record::Event::Kind::Exec,
                   .allowed = false,
                   .reason = std::string("the sandbox failed: ") + error.what()});
    }
    throw;
  }

  sandbox::Sandbox::Events sandbox_events() {
    return {.stopped = [this] { on_stopped(); },
            .ended = [this](const sandbox::Outcome& outcome) { on_ended(outcome); },
            .starting = [this] { on_starting(); },
            .accessed = [this](const sandbox::FileAccess& access) { on_accessed(access); },
            .denied = [this](const sandbox::Denial& denial) { on_denied(denial); }};
  }

  Channel::Message grant(const ControlRequest& request, const policy::Policy* policy) {
    if (policy == nullptr || outcome_) throw Error("this run can gain no path or port");
    if (!grants_) {
      grants_.emplace(LiveGrants::Parts{*policy, plan_, *launched_, *sandbox_, *network_, guarding_,
                                        scan_, hints_, record_});
    }
    return {encode_reply(grants_->answer(request))};
  }

  // Only corral knows a port that it has picked.
  void announce_ports() {
    for (const auto& [port, origin] : network_->published()) {
      hints_.note_published(port.inside);
      const auto is_as_asked = [&, made = port](const auto& asked) { return asked.value == made; };
      if (std::ranges::any_of(plan_.network.publish, is_as_asked)) continue;
      record_.add({.kind = record::Event::Kind::Rule, .rule = "publish " + port.text()});
      report(fmt::format("port {} is at http://localhost:{}", port.inside, port.host));
    }
  }

  // What can be done on another core while init works.
  void on_starting() {
    record_.add_policy(record::to_json(plan_).compact());
    control_.emplace(plan_.locations, record_, *network_, loop_, plan_.network.ask.value);
    guarding_.start(loop_, [this] { sandbox_->signal(SIGKILL); });
  }

  void publish_for_link(std::uint16_t port) {
    const policy::Origin link{policy::Origin::Layer::Flag, "a link"};
    if (const auto& floor = plan_.network.rules.floor) {
      policy::refuse_if_forbidden(*floor, "publish", link);
    }
    network_->publish({{port, port}, link}, *sandbox_);
    hints_.note_published(port);
  }

  void on_accessed(const sandbox::FileAccess& access) {
    if (const std::optional<record::Event> event = file_event(plan_, access)) hints_.add(*event);
  }

  void on_denied(const sandbox::Denial& denial) {
    record_.add({.kind = record::Event::Kind::File,
                 .allowed = false,
                 .path = denial.target,
                 .reason = "Seatbelt: " + denial.operation,
                 .fix = denial.fix});
  }

  void on_signal(int number) {
    if (is_over_) return;
    if (number == SIGWINCH) return streams_->resize();
    if (number == SIGCONT) return resume();
    if (number == SIGTSTP) was_told_to_stop_ = true;
    if ((number == SIGTERM || number == SIGHUP) && !std::exchange(was_told_to_end_, true)) {
      grace_ = loop_.after(kGracePeriod, [this] { sandbox_->signal(SIGKILL); });
    }
    sandbox_->signal(number);
  }

  // With nobody there to continue corral, a command that stops itself must not stop it.
  void on_stopped() {
    if (!has_terminal_ && !was_told_to_stop_) return;
    streams_->suspend();
    guarding_.note_pause();
    terminal::suspend_self();
    guarding_.note_pause();
    resume();
  }

  void resume() {
    was_told_to_stop_ = false;
    streams_->resume();
    sandbox_->signal(SIGCONT);
  }

  void on_ended(const sandbox::Outcome& outcome) {
    outcome_ = outcome;
    loop_.stop();
  }

  workspace::LaunchScan scan_;
  const Channel* console_;
  bool is_created_;
  EventLoop loop_;
  record::RunRecord record_;
  std::unique_ptr<workspace::Staging> staging_;
  const plan::Plan& plan_;
  Guarding guarding_{plan_, record_};
  Hints hints_;
  std::unique_ptr<bridge::Bridges> bridges_;  // or null
  std::unique_ptr<network::Network> network_;
  terminal::Signals signals_;
  SessionServer sessions_;
  std::optional<Control> control_;
  std::unique_ptr<terminal::Streams> streams_;
  std::optional<const plan::LaunchSpec> launched_;
  std::unique_ptr<sandbox::Sandbox> sandbox_;
  EditorBridge* editor_ = nullptr;
  std::optional<LiveGrants> grants_;
  EventLoop::Wait grace_;
  EventLoop::Wait workers_end_;
  std::optional<sandbox::Outcome> outcome_;
  bool has_terminal_ = false;
  bool was_told_to_stop_ = false;
  bool was_told_to_end_ = false;
  bool is_over_ = false;
};

}  // namespace

int supervise(plan::Plan plan, const RunOptions& options) {
  const bool quiet = options.quiet;
  for (const plan::Notice& notice : plan.explanation.notices) {
    if (notice.weakens || !quiet) report(notice.text);
  }
  if (!quiet) report_left_behind(plan);
  if (!quiet) remind_of_held(plan.locations);
  bridge::McpLinks mcp_servers = bridge::start_mcp_servers(plan);
  workspace::finish_interrupted_apply(plan.locations.project_state);
  plan.run.invocation.resumed_review = choose_review_by_conversation(plan);
  bring_conversations(plan);
  // A secret's command may ask for a password, so this comes while Ctrl-C still works.
  network::RunSecrets secrets = with_error_code(
      ErrorCode::Network, [&] { return network::RunSecrets(plan.network, plan.launch); });
  Run run(plan::with_placeholders(std::move(plan), secrets.placeholders()), secrets, options);
  run.use_mcp_servers(std::move(mcp_servers));
  if (options.on_record) options.on_record(run.stored());
  with_error_code(ErrorCode::Launch, [&] { run.start(options.editor, options.policy); });
  return run.finish(quiet);
}

}  // namespace corral::run
