#include "record/run_record.h"

#include <rapidcheck.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>

#include "base/files.h"
#include "scratch_state.h"

namespace corral::record {
namespace {

using RunRecordTest = ScratchState;

Event download(std::string host, std::uint64_t bytes = 0) {
  return {.host = std::move(host), .port = 443, .bytes_sent = 1, .bytes_received = bytes};
}

std::string content_of(const StoredRun& run) {
  return read_file(run.record_path(), RecordReader::kMaxBytes).value_or("");
}

void append_to(const StoredRun& run, std::string_view text) {
  const Fd file(open(run.record_path().c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  ASSERT_TRUE(write_all(file.get(), text));
}

// While it exists no file grows past `bytes`, as on a full disk.
class FileSizeCap {
 public:
  explicit FileSizeCap(std::size_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit capped{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &capped);
  }
  ~FileSizeCap() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

TEST_F(RunRecordTest, KeepsCommandPolicyOutcomeAndUsage) {
  RunRecord record(locations_, {"make", "all"});
  record.add_policy("{\n  \"network\": \"none\"\n}");
  EXPECT_EQ(read_run().outcome(), "running");
  record.finish({137, "over-limit", "memory", std::chrono::milliseconds(1500), 1 << 30, 7});

  const RunLog log = read_run(record.id());
  EXPECT_EQ(log.start.command, (std::vector<std::string>{"make", "all"}));
  EXPECT_EQ(log.policy["network"].text(), "none");
  EXPECT_EQ(log.outcome(), "over-limit");
  const RunEnd end = log.ending.value_or(Ending{}).run;
  EXPECT_EQ(end.exit_status, 137);
  EXPECT_EQ(end.limit, "memory");
  EXPECT_EQ(end.cpu.count(), 1500);
  EXPECT_EQ(end.peak_memory, 1U << 30);
  EXPECT_EQ(end.peak_processes, 7U);
  EXPECT_EQ(log.damaged_lines, 0U);
}

TEST_F(RunRecordTest, OnlyItsOwnerCanReadIt) {
  const mode_t mask = umask(0);
  const RunRecord record(locations_, {"true"});
  umask(mask);
  for (const std::string& path :
       {locations_.state, locations_.project_state, locations_.project_state + "/runs",
        record.stored().record_path()}) {
    struct stat status {};
    ASSERT_EQ(stat(path.c_str(), &status), 0);
    EXPECT_EQ(status.st_mode & 077, 0U) << path;
  }
}

TEST_F(RunRecordTest, ARunThatThrowsIsFailedAndAKilledOneInterrupted) {
  { const RunRecord dropped(locations_, {"true"}); }
  EXPECT_EQ(read_run().outcome(), "failed");

  const pid_t child = fork();
  if (child == 0) {
    RunRecord record(locations_, {"sleep"});
    record.add(download("example.com"));
    raise(SIGKILL);
  }
  waitpid(child, nullptr, 0);
  EXPECT_EQ(read_run().outcome(), "interrupted");
  EXPECT_EQ(read_run().tallies.at(1).event.host, "example.com");
}

TEST_F(RunRecordTest, RepeatsAreCountedAndWrittenOnAFlush) {
  RunRecord record(locations_, {"curl"});
  int backlogs = 0;
  record.on_backlog([&] { ++backlogs; });
  record.add(download("example.com", 10));
  const std::size_t size = content_of(record.stored()).size();
  for (int count = 1; count < 1000; ++count) record.add(download("example.com", 10));
  EXPECT_EQ(content_of(record.stored()).size(), size);
  EXPECT_EQ(backlogs, 1);

  record.flush();
  const RunLog log = read_run();
  ASSERT_EQ(log.tallies.size(), 1U);
  EXPECT_EQ(log.tallies.at(1).totals.count, 1000U);
  EXPECT_EQ(log.tallies.at(1).totals.bytes_received, 10000U);
  record.add(download("example.com"));
  EXPECT_EQ(backlogs, 2);
}

TEST_F(RunRecordTest, EndlessRepeatsStopGrowingTheFileButStillCount) {
  RunRecord record(locations_, {"poll"});
  const auto repeat = [&](std::size_t times) {
    for (; times > 0; --times) {
      record.add(download("example.com"));
      record.flush();
    }
    return content_of(record.stored()).size();
  };
  const std::size_t full = repeat(RunRecord::kMaxRepeatLines + 1);
  EXPECT_EQ(repeat(99), full);
  record.finish({0, "exited"});
  EXPECT_EQ(read_run().tallies.at(1).totals.count, RunRecord::kMaxRepeatLines + 100);
}

TEST(Ledger, AFloodIsCappedCountedAndHidesNothingElse) {
  Ledger ledger;
  for (std::size_t index = 0; index < Ledger::kMaxTallies + 500; ++index) {
    ledger.add({Event::Kind::Lookup, false, "host" + std::to_string(index)}, "");
  }
  ASSERT_EQ(ledger.tallies().size(), Ledger::kMaxTallies + 1);
  EXPECT_TRUE(ledger.tallies().back().overflow);
  EXPECT_EQ(ledger.tallies().back().totals.count, 500U);
  EXPECT_EQ(ledger.add({Event::Kind::Lookup, false, "host0"}, "").totals.count, 2U);
  EXPECT_EQ(ledger.add(download("example.com"), "").event.host, "example.com");
}

TEST(Ledger, LongTextMeetsTheCapSooner) {
  Ledger ledger;
  for (std::size_t index = 0; index < Ledger::kMaxTallies; ++index) {
    ledger.add({.path = std::to_string(index) + std::string(9000, 'a')}, "");
  }
  EXPECT_LT(ledger.tallies().size(), Ledger::kMaxTextBytes / 500);
  EXPECT_TRUE(ledger.tallies().back().overflow);
}

TEST_F(RunRecordTest, EveryEventAndByteIsAccountedFor) {
  using Step = std::tuple<bool, std::uint8_t, std::string, std::uint32_t>;
  EXPECT_TRUE(rc::check([&](const std::vector<Step>& steps) {
    RunRecord record(locations_, {"x"});
    std::uint64_t bytes = 0;
    for (const auto& [allowed, choice, text, size] : steps) {
      record.add({.kind = static_cast<Event::Kind>(choice % 5),
                  .allowed = allowed,
                  .host = choice % 2 == 0 ? text : "example.com",
                  .bytes_sent = size});
      bytes += size;
      if (choice % 7 == 0) record.flush();
    }
    record.finish({0, "exited"});
    const RunLog log = read_run(record.id());
    Totals sum;
    for (const auto& [number, tally] : log.tallies) {
      sum.count += tally.totals.count;
      sum.bytes_sent += tally.totals.bytes_sent;
    }
    RC_ASSERT(log.damaged_lines == 0U);
    RC_ASSERT(sum.count == steps.size());
    RC_ASSERT(sum.bytes_sent == bytes);
  }));
}

TEST_F(RunRecordTest, StoresNeitherVariablesValuesNorQueries) {
  RunRecord record(locations_,
                   {"env", "key=hunter2", "TOKEN=hunter2", "--env=a=hunter2", "--x=kept"});
  record.add({.kind = Event::Kind::Request, .host = "example.com", .path = "/a?token=hunter2"});
  EXPECT_FALSE(mentions(content_of(record.stored()), "hunter2"));
  EXPECT_EQ(read_run().start.command,
            (std::vector<std::string>{"env", "key=...", "TOKEN=...", "--env=a=...", "--x=kept"}));
  EXPECT_EQ(read_run().tallies.at(1).event.path, "/a");
}

TEST_F(RunRecordTest, AHugeCommandIsCut) {
  const RunRecord long_word(locations_, {std::string(1 << 20, 'a'), "b"});
  const RunRecord many_words(locations_, std::vector<std::string>(100000));
  EXPECT_LT(content_of(long_word.stored()).size(), 10000U);
  EXPECT_LT(content_of(many_words.stored()).size(), 30000U);
}

TEST_F(RunRecordTest, NoRoomForTheRecordRefusesTheLaunchAndLeavesNothing) {
  const std::string reason = refusal_of([&] {
    const FileSizeCap cap(10);
    const RunRecord record(locations_, {"true"});
  });
  EXPECT_TRUE(mentions(reason, "cannot be recorded")) << reason;
  EXPECT_TRUE(list_runs(locations_.project_state).empty());
}

TEST_F(RunRecordTest, AFullDiskIsSaidOnceAndTheRecordCatchesUp) {
  testing::internal::CaptureStderr();
  {
    RunRecord record(locations_, {std::string(1000, 'a')});
    {
      const FileSizeCap cap(content_of(record.stored()).size() + 20);
      for (const char* host : {"a", "b", "a"}) record.add(download(host));
      record.flush();
    }
    record.finish({0, "exited"});
  }
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(said.starts_with("corral: cannot write the record")) << said;
  EXPECT_FALSE(mentions(said.substr(1), "corral:")) << said;
  const RunLog log = read_run();
  EXPECT_EQ(log.damaged_lines, 0U);
  EXPECT_EQ(log.tallies.at(1).totals.count, 2U);
  EXPECT_EQ(log.tallies.at(2).event.host, "b");
  EXPECT_EQ(log.outcome(), "exited");
}

TEST_F(RunRecordTest, TheReaderNamesADamagedLineAndReadsOn) {
  RunRecord record(locations_, {"x"});
  record.add_policy("{}");
  append_to(record.stored(), "{\"type\":\"lookup\"}\nnonsense\n{\"type\":\"from-the-future\"}\n");
  record.add(download("example.com"));
  append_to(record.stored(), "{\"type\":\"unfinis");
  const RunLog log = read_run();
  EXPECT_EQ(log.damaged_lines, 2U);
  EXPECT_TRUE(log.first_damage.starts_with(record.stored().record_path() + ":3: \"event\""));
  EXPECT_EQ(log.tallies.size(), 1U);
}

TEST_F(RunRecordTest, TheReaderRefusesALaterFormat) {
  const ClaimedRun run = claim_run(locations_.project_state, "time");
  append_to(run.stored, "{\"type\":\"run\",\"version\":2}\n");
  EXPECT_TRUE(mentions(refusal_of([&] { std::ignore = read_run(); }), "format 2"));
}

TEST_F(RunRecordTest, OneChangedByteSpoilsAtMostTwoLines) {
  std::string whole;
  {
    RunRecord record(locations_, {"x"});
    for (const char* host : {"a", "b", "c", "d", "a"}) record.add(download(host));
    record.finish({0, "exited"});
    whole = content_of(record.stored());
  }
  EXPECT_TRUE(rc::check([&](char byte) {
    std::string damaged = whole;
    damaged[*rc::gen::inRange(whole.find('\n'), whole.size())] = byte;
    replace_file(AT_FDCWD, find_run(locations_, "").record_path(), damaged);
    const RunLog log = read_run();
    RC_ASSERT(log.damaged_lines <= 2U);
    RC_ASSERT(log.tallies.size() >= 2U);
  }));
}

TEST(Notices, NeverWaitForAFullPipe) {
  const Pipe pipe = make_pipe();
  set_nonblocking(pipe.writer.get(), true);
  std::size_t filled = 0;
  while (write(pipe.writer.get(), "x", 1) == 1) ++filled;
  set_nonblocking(pipe.writer.get(), false);

  Notices notices(pipe.writer.get());
  notices.say(Error("first"));
  notices.say(Error(std::string(Notices::kMaxUnwritten, 'a')));
  notices.say(Error("last"));
  std::string text;
  for (char byte = 0; !text.ends_with("last\n") && read(pipe.reader.get(), &byte, 1) == 1;) {
    text += byte;
  }
  EXPECT_EQ(text.substr(filled), "corral: first\ncorral: last\n");
}

}  // namespace
}  // namespace corral::record
