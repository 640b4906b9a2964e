// git's wire protocol, the gzip around it, and its configuration files.

#include <algorithm>
#include <cstdlib>

#include "base/git_names.h"
#include "git/config.h"
#include "git/config_merge.h"
#include "git/references.h"
#include "git/vetting.h"
#include "protocol/git_wire.h"
#include "protocol/gzip.h"
#include "protocol/http.h"
#include "target.h"

namespace corral::fuzz {
namespace {

struct PushReading {
  bool refused = false;
  bool ended = false;
  protocol::PushCommands commands;
};

PushReading read_push(const std::vector<std::string>& starts) {
  protocol::PushReader reader;
  try {
    const auto ends = [&](const std::string& start) { return reader.read(start); };
    return {false, std::ranges::any_of(starts, ends), reader.commands()};
  } catch (const protocol::GitWireError&) {
    return {true};
  }
}

// As git reads packets. Nothing unless the last, and only that, is a flush.
std::optional<std::vector<std::string>> payloads_in(std::string_view bytes) {
  std::vector<std::string> payloads;
  while (bytes != "0000") {
    const std::size_t size = std::strtoul(std::string(bytes.substr(0, 4)).c_str(), nullptr, 16);
    if (size <= 4 || size > bytes.size() || size > 65520) return std::nullopt;
    payloads.emplace_back(bytes.substr(4, size - 4));
    bytes.remove_prefix(size);
  }
  return payloads;
}

bool check_push(std::string_view body) {
  const PushReading whole = read_push({std::string(body)});
  const PushReading cut = read_push(arrivals_of(body));
  const protocol::PushCommands& push = whole.commands;
  expect(whole.refused == cut.refused && whole.ended == cut.ended &&
             push.updates == cut.commands.updates && push.capabilities == cut.commands.capabilities,
         "the cuts between reads do not matter");
  if (!whole.ended) return false;
  for (const protocol::RefUpdate& update : push.updates) {
    expect(is_ref_name(update.ref) && contains(body, " " + update.ref), "a ref is as sent");
  }
  const std::vector<std::string> reasons(push.updates.size(), "no");
  std::optional<std::vector<std::string>> lines =
      payloads_in(protocol::push_rejection(push, reasons));
  if (lines && lines->front().starts_with('\1')) {
    std::string report;
    for (const std::string& band : *lines) report += band.substr(1);
    lines = payloads_in(report);
  }
  expect(lines && lines->size() == push.updates.size() + 1, "git reads a rejection of each ref");
  return true;
}

// One command on each line, so that the fuzzer need not keep the lengths right.
bool check_push_lines(std::string_view text) {
  std::string body;
  while (!text.empty()) body += protocol::pkt_line(take_line(text));
  return check_push(body + "0000");
}

bool check_head_response(std::string_view body) {
  const std::optional<std::string> branch = protocol::branch_in_head_response(body);
  expect(!branch || branch->empty() || contains(body, "refs/heads/" + *branch), "it is as sent");
  return branch.has_value();
}

// Nothing if it is refused.
std::optional<std::string> inflated(const std::vector<std::string>& starts, std::size_t limit) {
  protocol::GzipReader reader(limit);
  std::string content;
  try {
    for (const std::string& start : starts) {
      const std::string_view more = reader.read(start);
      expect(more.starts_with(content) && more.size() <= limit, "it only grows, up to the limit");
      content = more;
    }
  } catch (const protocol::HttpError&) {
    return std::nullopt;
  }
  return content;
}

bool check_gzip(std::string_view stream) {
  constexpr std::size_t kLimit = 40'000;
  const std::optional<std::string> whole = inflated({std::string(stream)}, kLimit);
  const std::optional<std::string> cut = inflated(arrivals_of(stream), kLimit);
  expect(!whole || !cut || whole == cut, "the cuts between reads do not matter");
  return whole && !whole->empty();
}

bool check_git_config(std::string_view text) {
  const std::vector<git::GitSetting> settings = git::parse_git_config(text);
  git::find_git_references(settings, "/p/.git/config", "/home/u");
  const std::optional<std::vector<git::GitSetting>> strict = git::parse_git_config_strictly(text);
  if (!strict) return false;
  expect(*strict == settings, "the two readers agree");
  const auto merged =
      git::parse_git_config_strictly(git::merge_git_config("", "", text, git::is_harmless).text);
  expect(merged && std::ranges::all_of(*merged, git::is_harmless),
         "only harmless settings are let through");
  std::string written;
  for (const git::GitSetting& setting : settings) written += git::format_git_setting(setting);
  expect(git::parse_git_config_strictly(written) == settings, "settings survive being written");
  return true;
}

Target git_target() {
  const std::string id(40, 'a');
  const std::string none(40, '0');
  const std::string first = none + " " + id + " refs/heads/a\0 side-band-64k agent=git/2"s;
  const std::string second = id + " " + none + " refs/tags/v1";
  const std::string gzip = "\x1f\x8b\x08\0\0\0\0\0\0\3"s;
  return {
      {{'p',
        check_push,
        {protocol::pkt_line(first) + protocol::pkt_line(second + "\n") + "0000PACK"}},
       {'l', check_push_lines, {"shallow " + id + "\n" + first + "\n" + second}},
       {'h',
        check_head_response,
        {protocol::pkt_line(id + " HEAD symref-target:refs/heads/main\n")}},
       {'z',
        check_gzip,
        {gzip + "\1\4\0\xfb\xff"
                "0000"s,
         gzip + "\x4b\x4c\x4a\x4e\x44\x42\0"s}},
       {'c',
        check_git_config,
        {"[remote \"a\\\"b\"] # c\n\turl = ssh://me@a.test/b ; d\n[core]\nbare\npager=\"a\\\n "
         "b\"\n",
         "[Include]\r\npath = ~/x\r\n[branch.main]\nrebase = true\n"}}},
      {"0000", "0001", "push-cert", "side-band", ".lock", "@{", "\x1f\x8b\x08\x08", "\xef\xbb\xbf",
       "[core]", "hooksPath", "[includeIf \"", "url = ", "file://", "ext::", "\\n", "\\\n"}};
}

const bool kHasGit = add_target("git", git_target);

}  // namespace
}  // namespace corral::fuzz
