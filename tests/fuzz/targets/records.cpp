// What corral stores: records, reviews, journals, and the guard's notes. They are only read here,
// since acting on one would touch the paths in it.

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"
#include "record/describe.h"
#include "record/preset_answers.h"
#include "record/reader.h"
#include "record/scrub.h"
#include "target.h"
#include "workspace/guard/fields.h"
#include "workspace/guard/held.h"
#include "workspace/guard/known.h"
#include "workspace/review/apply/journal.h"
#include "workspace/review/stage/bases.h"
#include "workspace/review/stage/review.h"

namespace corral::fuzz {
namespace {

const std::string& state() {
  return scratch_folder();
}

std::string stored(const std::string& path) {
  return read_file(path, 1 << 20).value();
}

std::string described(const RunLog& log) {
  std::string text = describe_start(log.start) + describe_briefly(log) + describe_end(log);
  std::deque<Tally> tallies;
  for (const auto& [number, tally] : log.tallies) {
    text += describe_tally(tallies.emplace_back(tally));
    const std::string line = event_line(tally).compact();
    expect(event_line(parse_event(Json::parse(line).value(), tally.event.kind)).compact() == line,
           "an event survives being written");
    expect(scrub(tally.event).fix.find_first_of(";&|$`*\n") == std::string::npos,
           "a fix is safe to paste");
  }
  expect(std::ranges::count(text, '\n') == 4 + std::ssize(tallies), "a field cannot add a line");
  return text + describe_blocked(tallies, "id");
}

bool check_record(std::string_view bytes) {
  const StoredRun run{state(), "20260101T000000-abcdef"};
  store_file(run.record_path(), bytes);
  RecordReader reader(run);
  if (!accepts([&] { reader.read_more(); })) return false;
  const RunLog& log = reader.log();
  expect(is_only_text(described(log) + time_since(log.start.time)), "a record is shown as text");
  expect((log.damaged_lines == 0) == log.first_damage.empty(), "damage is named");
  return log.damaged_lines == 0;
}

bool check_json(std::string_view text) {
  const std::optional<Json> value = Json::parse(text);
  if (!value) return false;
  const std::string written = value->compact();
  expect(is_only_text(written) && !contains(written, "\n"), "JSON is one line of text");
  expect(Json::parse(value->indented()).value().compact() == Json::parse(written)->compact(),
         "a value survives being written");
  return true;
}

// An input is a file without its checksum, which no mutation would keep right.
std::string with_checksum(std::string_view bytes) {
  return ByteWriter().raw(bytes).number(digest_of(bytes)).bytes();
}

std::string without_checksum(const std::string& file) {
  return file.substr(0, file.size() - sizeof(std::uint64_t));
}

bool check_journal(std::string_view bytes) {
  store_file(state() + "/journal", with_checksum(bytes));
  std::optional<Journal> journal;
  if (!accepts([&] { journal = Journal::load(state(), "journal"); })) return false;
  journal->save("first");
  Journal::load(state(), "first")->save("second");
  expect(stored(state() + "/first") == stored(state() + "/second"), "it survives being written");
  return true;
}

Review sample_review() {
  return {.folder = reviews_folder(state()) + "/abcdef",
          .runs = {"abcdef"},
          .layers = {{"project", "/p"}},
          .refs = {{"HEAD", "ref: refs/heads/main"}}};
}

bool check_review(std::string_view bytes) {
  const std::string path = sample_review().folder + "/about";
  store_file(path, with_checksum(bytes));
  const std::vector<Review> reviews = list_reviews(state());
  if (reviews.empty()) return false;
  expect(!reviews[0].runs.empty() && !reviews[0].layers.empty(), "it has a run and a project");
  reviews[0].save();
  const std::string first = stored(path);
  list_reviews(state()).at(0).save();
  expect(stored(path) == first, "it survives being written");
  return true;
}

bool check_bases_and_ledger(std::string_view bytes) {
  const Review review = sample_review();
  store_file(review.path_of(review.project(), "bases"), with_checksum(bytes));
  const bool is_bases = accepts([&] { read_bases(review, review.project()); });
  store_file(review.ledger_path(), with_checksum(bytes));
  TextMap ledger;
  if (!accepts([&] { ledger = read_ledger(review); })) return is_bases;
  store_file(review.ledger_path(), ledger_bytes(ledger));
  expect(read_ledger(review) == ledger, "a ledger survives being written");
  return true;
}

bool check_guard_fields(std::string_view bytes) {
  FieldReader reader(bytes, "f");
  FieldWriter writer("f");
  std::vector<std::string> fields;
  while (reader.has_more()) writer.text(fields.emplace_back(reader.text()));
  if (!reader.is_sound()) return false;
  FieldReader again(writer.bytes(), "f");
  for (const std::string& field : fields) expect(again.text() == field, "a field comes back");
  return true;
}

bool check_held_note(std::string_view bytes) {
  store_file(state() + "/held/1.file", "");
  store_file(state() + "/held/1.note", bytes);
  const std::vector<HeldFile> held = list_held(state());
  for (const HeldFile& file : held) {
    expect(is_within(file.stored, state()) && contains(bytes, file.path), "it is as noted");
  }
  return !held.empty();
}

bool check_known_files(std::string_view bytes) {
  store_file(state() + "/guarded.v1", bytes);
  KnownFiles known(state(), std::numeric_limits<FileMoment>::max());
  const KnownFile* file = known.at("/p/.git/config");
  expect(file == nullptr || known.has_twin(*file), "a known file is recognised");
  return file != nullptr;
}

bool check_preset_answers(std::string_view text) {
  store_file(join_path(state(), kPresetAnswersFile), text);
  const PresetAnswers answers = read_preset_answers(state());
  for (const auto& [name, yes] : answers) {
    expect(!yes || (contains(text, name) && contains(text, " yes")), "only a yes allows a preset");
  }
  store_preset_answers(state(), answers);
  expect(read_preset_answers(state()) == answers, "answers survive being written");
  return !answers.empty();
}

std::string record_seed() {
  const std::string time = "2026-01-31T09:05:00.123456Z";
  const Tally tally{
      1, time, {.allowed = false, .host = "a.test", .port = 22, .fix = "--allow a.test:22"}};
  std::string text;
  for (const Json& line : {start_line({"abcdef", time, "/p", "/p", {"sh"}}), event_line(tally),
                           repeat_line(tally), end_line({{0, "exited"}, time})}) {
    text += line.compact() + "\n";
  }
  return text;
}

Target records_target() {
  Journal journal{.folder = state(), .token = "t", .earlier_ledger = {{"a", "b"}}};
  journal.steps.push_back({.root = "/p", .path = "a"});
  journal.save("seed");
  const Review review = sample_review();
  store_file(review.path_of(review.project(), "bases"), "");
  review.save();
  write_bases(review, review.project(), {{"a", {}}});
  FieldWriter note("corral held file 1");
  note.text("/p/.envrc").text("new").text("abcdef").number(1).text("left").text("");
  FieldWriter known("corral guarded files 1");
  known.text("/p/.git/config").text(".git/config").number(1).number(2).number(3);
  known.text("[a]\nb=c").number(0100644).number(1).number(0);
  return {{{'r', check_record, {record_seed()}},
           {'s', check_json, {R"({"a":[1,-2.5e3,true,null,"\u00e9"],"b":{}})"}},
           {'j', check_journal, {without_checksum(stored(state() + "/seed"))}},
           {'v', check_review, {without_checksum(stored(review.folder + "/about"))}},
           {'b',
            check_bases_and_ledger,
            {without_checksum(stored(review.path_of(review.project(), "bases"))),
             without_checksum(ledger_bytes({{"done", "a"}}))}},
           {'f', check_guard_fields, {FieldWriter("f").text("a\nb").number(7).bytes()}},
           {'h', check_held_note, {note.bytes()}},
           {'p', check_preset_answers, {"corral-presets 1\nnpm yes\npypi no\n"}},
           {'k', check_known_files, {known.bytes()}}},
          {R"("overflow":true,)", R"("name":"a",)", R"("limit":"a",)", R"("reason":"a",)",
           R"("path":"/a",)", R"("method":"A",)", R"("policy")", R"("package")", R"("lookup")",
           "\\u001b", "\\n", "'[::1]:22'", "9223372036854775807", "18446744073709551615"}};
}

const bool kHasRecords = add_target("records", records_target);

}  // namespace
}  // namespace corral::fuzz
