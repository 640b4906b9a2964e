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

std::string described(const record::RunLog& log) {
  std::string text =
      record::describe_start(log.start) + record::describe_briefly(log) + record::describe_end(log);
  std::deque<record::Tally> tallies;
  for (const auto& [number, tally] : log.tallies) {
    text += record::describe_tally(tallies.emplace_back(tally));
    const std::string line = record::event_line(tally).compact();
    expect(record::event_line(record::parse_event(Json::parse(line).value(), tally.event.kind))
                   .compact() == line,
           "an event survives being written");
    expect(record::scrub(tally.event).fix.find_first_of(";&|$`*\n") == std::string::npos,
           "a fix is safe to paste");
  }
  expect(std::ranges::count(text, '\n') == 4 + std::ssize(tallies), "a field cannot add a line");
  return text + record::describe_blocked(tallies, "id");
}

bool check_record(std::string_view bytes) {
  const record::StoredRun run{state(), "20260101T000000-abcdef"};
  store_file(run.record_path(), bytes);
  record::RecordReader reader(run);
  if (!accepts([&] { reader.read_more(); })) return false;
  const record::RunLog& log = reader.log();
  expect(is_only_text(described(log) + record::time_since(log.start.time)),
         "a record is shown as text");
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
  return ByteWriter().raw(bytes).number(workspace::digest_of(bytes)).bytes();
}

std::string without_checksum(const std::string& file) {
  return file.substr(0, file.size() - sizeof(std::uint64_t));
}

bool check_journal(std::string_view bytes) {
  store_file(state() + "/journal", with_checksum(bytes));
  std::optional<workspace::Journal> journal;
  if (!accepts([&] { journal = workspace::Journal::load(state(), "journal"); })) return false;
  journal->save("first");
  workspace::Journal::load(state(), "first")->save("second");
  expect(stored(state() + "/first") == stored(state() + "/second"), "it survives being written");
  return true;
}

workspace::Review sample_review() {
  return {.folder = workspace::reviews_folder(state()) + "/abcdef",
          .runs = {"abcdef"},
          .overlays = {{"project", "/p"}},
          .refs = {{"HEAD", "ref: refs/heads/main"}}};
}

bool check_review(std::string_view bytes) {
  const std::string path = sample_review().folder + "/about";
  store_file(path, with_checksum(bytes));
  const std::vector<workspace::Review> reviews = workspace::list_reviews(state());
  if (reviews.empty()) return false;
  expect(!reviews[0].runs.empty() && !reviews[0].overlays.empty(), "it has a run and a project");
  reviews[0].save();
  const std::string first = stored(path);
  workspace::list_reviews(state()).at(0).save();
  expect(stored(path) == first, "it survives being written");
  return true;
}

bool check_bases_and_ledger(std::string_view bytes) {
  const workspace::Review review = sample_review();
  store_file(review.path_of(review.project(), "bases"), with_checksum(bytes));
  const bool is_bases = accepts([&] { workspace::read_bases(review, review.project()); });
  store_file(review.ledger_path(), with_checksum(bytes));
  workspace::TextMap ledger;
  if (!accepts([&] { ledger = workspace::read_ledger(review); })) return is_bases;
  store_file(review.ledger_path(), workspace::ledger_bytes(ledger));
  expect(workspace::read_ledger(review) == ledger, "a ledger survives being written");
  return true;
}

bool check_guard_fields(std::string_view bytes) {
  workspace::FieldReader reader(bytes, "f");
  workspace::FieldWriter writer("f");
  std::vector<std::string> fields;
  while (reader.has_more()) writer.text(fields.emplace_back(reader.text()));
  if (!reader.is_sound()) return false;
  workspace::FieldReader again(writer.bytes(), "f");
  for (const std::string& field : fields) expect(again.text() == field, "a field comes back");
  return true;
}

bool check_held_note(std::string_view bytes) {
  store_file(state() + "/held/1.file", "");
  store_file(state() + "/held/1.note", bytes);
  const std::vector<workspace::HeldFile> held = workspace::list_held(state());
  for (const workspace::HeldFile& file : held) {
    expect(is_within(file.stored, state()) && contains(bytes, file.path), "it is as noted");
  }
  return !held.empty();
}

bool check_known_files(std::string_view bytes) {
  store_file(state() + "/guarded.v1", bytes);
  workspace::KnownFiles known(state(), std::numeric_limits<workspace::FileMoment>::max());
  const workspace::KnownFile* file = known.at("/p/.git/config");
  expect(file == nullptr || known.has_twin(*file), "a known file is recognised");
  return file != nullptr;
}

bool check_preset_answers(std::string_view text) {
  store_file(join_path(state(), record::kPresetAnswersFile), text);
  const record::PresetAnswers answers = record::read_preset_answers(state());
  for (const auto& [name, yes] : answers) {
    expect(!yes || (contains(text, name) && contains(text, " yes")), "only a yes allows a preset");
  }
  record::store_preset_answers(state(), answers);
  expect(record::read_preset_answers(state()) == answers, "answers survive being written");
  return !answers.empty();
}

std::string record_seed() {
  const std::string time = "2026-01-31T09:05:00.123456Z";
  const record::Tally tally{
      1, time, {.allowed = false, .host = "a.test", .port = 22, .fix = "--allow a.test:22"}};
  std::string text;
  for (const Json& line :
       {record::start_line({"abcdef", time, "/p", "/p", {"sh"}}), record::event_line(tally),
        record::repeat_line(tally), record::end_line({{0, "exited"}, time})}) {
    text += line.compact() + "\n";
  }
  return text;
}

Target records_target() {
  workspace::Journal journal{.folder = state(), .token = "t", .earlier_ledger = {{"a", "b"}}};
  journal.steps.push_back({.root = "/p", .path = "a"});
  journal.save("seed");
  const workspace::Review review = sample_review();
  store_file(review.path_of(review.project(), "bases"), "");
  review.save();
  workspace::write_bases(review, review.project(), {{"a", {}}});
  workspace::FieldWriter note("corral held file 1");
  note.text("/p/.envrc").text("new").text("abcdef").number(1).text("left").text("");
  workspace::FieldWriter known("corral guarded files 1");
  known.text("/p/.git/config").text(".git/config").number(1).number(2).number(3);
  known.text("[a]\nb=c").number(0100644).number(1).number(0);
  return {{{'r', check_record, {record_seed()}},
           {'s', check_json, {R"({"a":[1,-2.5e3,true,null,"\u00e9"],"b":{}})"}},
           {'j', check_journal, {without_checksum(stored(state() + "/seed"))}},
           {'v', check_review, {without_checksum(stored(review.folder + "/about"))}},
           {'b',
            check_bases_and_ledger,
            {without_checksum(stored(review.path_of(review.project(), "bases"))),
             without_checksum(workspace::ledger_bytes({{"done", "a"}}))}},
           {'f', check_guard_fields, {workspace::FieldWriter("f").text("a\nb").number(7).bytes()}},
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
