// What the supervisor reads from a worker or a broker that may have been taken over, and what the
// guard reads of a run's files.

#include "agent/project_settings.h"
#include "git/parsers.h"
#include "git/tips.h"
#include "network/secrets/messages.h"
#include "policy/confined_document.h"
#include "sandbox/guard_link.h"
#include "target.h"
#include "workspace/guard/commit_log.h"
#include "workspace/parsers.h"

namespace corral::fuzz {
namespace {

template <const auto& kParser>
bool check_workers_answer(std::string_view bytes) {
  using Answer = typename std::decay_t<decltype(kParser)>::Answer;
  const std::optional<Answer> answer = decode_value<Answer>(bytes);
  if (!answer) return false;
  const std::string written = encode_values(*answer);
  expect(encode_values(decode_value<Answer>(written).value()) == written,
         "an answer survives being written");
  expect(!decode_value<Answer>(bytes.substr(0, bytes.size() - 1)), "a part is refused");
  return true;
}

template <const auto& kParser>
Parser answers_of(char letter, const std::string& question) {
  return {letter, check_workers_answer<kParser>, {kParser.answer(question)}};
}

bool check_vault_answer(std::string_view bytes) {
  const std::optional<network::VaultAnswer> answer = network::decode_vault_answer(bytes);
  expect(!answer || network::decode_vault_answer(network::encode_vault_answer(*answer)),
         "an answer survives being written");
  return answer.has_value();
}

bool check_bind_request(std::string_view bytes) {
  const std::optional<sandbox::BindRequest> request = sandbox::decode_bind_request(bytes);
  expect(!request || request->source.size() + request->target.size() + 17 == bytes.size(),
         "a request has its exact size");
  return request.has_value();
}

// The guard lets a change through if these give the same before and after it.
template <std::optional<std::string> (*kRead)(std::string_view)>
bool check_what_can_run(std::string_view text) {
  const std::optional<std::string> found = kRead(text);
  expect(!found || kRead(std::string(text) + "\n") == found, "a last line end changes nothing");
  return found.has_value();
}

bool is_plain_id(std::string_view id) {
  return id.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool check_reflog_lines(std::string_view text) {
  const std::vector<git::RefMove> moves = git::parse_ref_moves(text);
  for (const git::RefMove& move : moves)
    expect(is_plain_id(move.from) && is_plain_id(move.to), "git is asked only about ids");
  return !moves.empty();
}

bool check_commit_log(std::string_view text) {
  const std::vector<workspace::LoggedCommit> log = workspace::parse_commit_log(text);
  for (const workspace::LoggedCommit& commit : log)
    expect(is_plain_id(commit.id), "git is asked only about ids");
  return !log.empty();
}

Target workers_target() {
  const std::string id(40, 'a');
  const network::VaultContents vault{
      {{"a", {policy::NetworkRule{}}}}, {{{}, "/b"}}, {{"C", "d"}}, {{"E", "*"}}};
  return {
      {answers_of<git::kReadConfig>('c', encode_values("[a \"b\"]c=d")),
       answers_of<policy::kParseDocument>('p', encode_values("a: [b, {c: d}]", policy::Origin{})),
       answers_of<workspace::kMaskText>(
           'm', encode_values("PASSWORD=abcdefghijkl", ".env", workspace::FileRole{})),
       {'s',
        check_workers_answer<agent::kParseSettings>,
        {encode_values(std::uint8_t{1}, Failure{"a"})}},
       {'v', check_vault_answer, {network::encode_vault_answer(vault)}},
       {'b', check_bind_request, {encode_values("a", "/b", std::uint64_t{1}, true)}},
       {'e',
        check_what_can_run<workspace::settings_that_matter>,
        {R"({"editor.tabSize":2,/* a */"git.path":"b",})"}},
       {'h',
        check_what_can_run<workspace::read_install_hooks>,
        {R"({"scripts":{"postinstall":"a","test":"b"}})"}},
       {'r', check_reflog_lines, {id + " " + id + " A <a@b> 1 +0000\tcommit: a\n"}},
       {'l', check_commit_log, {"u" + id + "\n!\nr" + id + "\n"}}},
      {"\0\0\0\1"s, "\xff\xff\xff\xff", "//", "/*", "\"prepare\":", "\xef\xbb\xbf"}};
}

const bool kHasWorkers = add_target("workers", workers_target);

}  // namespace
}  // namespace corral::fuzz
