#include "protocol/git_wire.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/git_names.h"
#include "base/text.h"

namespace corral::protocol {
namespace {

constexpr std::size_t kPktLengthDigits = 4;
constexpr std::string_view kFlushPkt = "0000";
constexpr std::size_t kSmallestSideBandPayload = 995;

// The whole packet at the front, with its length. Nothing until all of it is there.
std::optional<std::string_view> front_packet(std::string_view bytes) {
  if (bytes.size() < kPktLengthDigits) return std::nullopt;
  if (bytes.starts_with(kFlushPkt)) return kFlushPkt;
  std::size_t size = 0;
  const char* end = bytes.data() + kPktLengthDigits;
  if (std::from_chars(bytes.data(), end, size, 16).ptr != end || size <= kPktLengthDigits) {
    throw GitWireError("a packet's length is malformed");
  }
  return size <= bytes.size() ? std::optional(bytes.substr(0, size)) : std::nullopt;
}

std::string_view line_in(std::string_view packet) {
  packet.remove_prefix(kPktLengthDigits);
  if (packet.ends_with('\n')) packet.remove_suffix(1);
  return packet;
}

}  // namespace

bool PushCommands::asks_for(std::string_view capability) const {
  return std::ranges::any_of(capabilities, [&](std::string_view asked) {
    return asked.substr(0, asked.find('=')) == capability;
  });
}

bool PushReader::read(std::string_view start) {
  while (const std::optional<std::string_view> packet = front_packet(start.substr(read_bytes_))) {
    if (*packet == kFlushPkt) return true;
    read_bytes_ += packet->size();
    if (read_bytes_ > kMaxPushCommandBytes) throw GitWireError("its commands take over 1 MB");
    add_command(line_in(*packet));
  }
  return false;
}

void PushReader::add_command(std::string_view line) {
  constexpr std::string_view kShallow = "shallow ";
  if (line.starts_with(kShallow) && is_object_id(line.substr(kShallow.size()))) return;
  if (line.starts_with("push-cert")) throw GitWireError("it is signed: push with --no-signed");
  if (const std::size_t end = line.find('\0'); end != std::string_view::npos) {
    const std::string_view words = line.substr(end + 1);
    if (!commands_.updates.empty() || printable(words) != words) {
      throw GitWireError("its capabilities are malformed");
    }
    for (const std::string_view word : split(words, ' ')) commands_.capabilities.emplace_back(word);
    line = line.substr(0, end);
  }
  const std::vector<std::string_view> parts = split(line, ' ');
  if (parts.size() != 3 || std::ranges::count(line, ' ') != 2 || !is_object_id(parts[0]) ||
      !is_object_id(parts[1]) || parts[0].size() != parts[1].size() || !is_ref_name(parts[2])) {
    throw GitWireError("a command is malformed");
  }
  commands_.uses_sha256 = parts[0].size() == 64;
  commands_.updates.push_back(
      {std::string(parts[2]), parts[1].find_first_not_of('0') == std::string_view::npos});
}

std::string pkt_line(std::string_view payload) {
  return fmt::format("{:04x}{}", payload.size() + kPktLengthDigits, payload);
}

std::string push_rejection(const PushCommands& push, const std::vector<std::string>& reasons) {
  std::string report = pkt_line("unpack ok\n");
  for (std::size_t index = 0; index < push.updates.size(); ++index) {
    report += pkt_line(fmt::format("ng {} {}\n", push.updates[index].ref, reasons.at(index)));
  }
  report += kFlushPkt;
  if (!push.asks_for("side-band-64k") && !push.asks_for("side-band")) return report;
  std::string bands;
  for (std::size_t at = 0; at < report.size(); at += kSmallestSideBandPayload) {
    bands += pkt_line('\1' + report.substr(at, kSmallestSideBandPayload));
  }
  return bands += kFlushPkt;
}

std::string head_request(bool uses_sha256) {
  // A server takes silence for SHA-1, and an old one does not know the word.
  const std::string format = uses_sha256 ? pkt_line("object-format=sha256\n") : "";
  return pkt_line("command=ls-refs\n") + format + "0001" + pkt_line("symrefs\n") +
         pkt_line("ref-prefix HEAD\n") + std::string(kFlushPkt);
}

std::optional<std::string> branch_in_head_response(std::string_view body) {
  constexpr std::string_view kTarget = "symref-target:refs/heads/";
  try {
    if (body.starts_with(kFlushPkt)) return "";
    // A server may list more than it was asked for.
    for (auto packet = front_packet(body); packet && *packet != kFlushPkt;
         packet = front_packet(body = body.substr(packet->size()))) {
      const std::vector<std::string_view> words = split(line_in(*packet), ' ');
      if (words.size() < 3 || words[1] != "HEAD") continue;
      for (const std::string_view word : words) {
        if (word.starts_with(kTarget)) return std::string(word.substr(kTarget.size()));
      }
    }
    return std::nullopt;
  } catch (const GitWireError&) {
    return std::nullopt;
  }
}

}  // namespace corral::protocol
