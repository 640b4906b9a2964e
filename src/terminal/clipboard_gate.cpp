#include "terminal/clipboard_gate.h"

#include <fmt/format.h>

#include <optional>
#include <utility>

#include "protocol/encoding.h"

namespace corral::terminal {
namespace {

constexpr std::chrono::seconds kMessageInterval{10};

// An escape could end a bracketed paste early, and have a shell run the rest.
bool is_plain_text(std::string_view text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    const bool is_space = byte == '\n' || byte == '\r' || byte == '\t';
    const bool is_c1 =
        byte == 0xc2 && at + 1 < text.size() && static_cast<unsigned char>(text[at + 1]) < 0xa0;
    if ((byte < ' ' && !is_space) || byte == 0x7f || is_c1) return false;
  }
  return true;
}

}  // namespace

std::string copy_sequence(std::string_view encoded) {
  return fmt::format("\033]52;c;{}\a", encoded);
}

std::string ClipboardGate::pass_keys(std::string_view keys, bool takes_pastes) {
  using Token = KeyReader::Token;
  const bool takes_images = desktop_ && takes_pastes;
  std::string passed;
  std::optional<std::size_t> paste_at;  // only a paste that comes in one read is looked at
  for (const char byte : keys) {
    passed += byte;
    const Token token = reader_.take(byte);
    if (token == Token::Key) {
      may_copy_until_ = Clock::now() + kCopyWindow;
      copied_.clear();
    }
    const std::size_t size = reader_.last().size();
    if (!takes_images || token == Token::None || size > passed.size()) continue;
    const std::size_t start = passed.size() - size;
    if (token == Token::PasteStart) {
      paste_at = passed.size();
    } else if (token == Token::ControlV) {
      const std::string path = desktop_->paste_image();
      if (!path.empty()) passed.replace(start, size, "\033[200~" + path + "\033[201~");
    } else if (token == Token::PasteEnd && paste_at) {
      const std::size_t from = *std::exchange(paste_at, std::nullopt);
      const std::string paths = desktop_->drop_images(passed.substr(from, start - from));
      if (!paths.empty()) passed.replace(from, start - from, paths);
    }
  }
  reader_.end_read();
  return passed;
}

std::string ClipboardGate::pass_copy(std::string_view encoded) {
  const std::optional<std::string> text = protocol::from_base64(encoded);
  // A program may send the same text for the clipboard and for the selection.
  if (text && *text == copied_) return "";
  if (!desktop_) return block_copy("this terminal's clipboard is closed to the sandbox");
  if (Clock::now() >= may_copy_until_) return block_copy("it did not follow a key of yours");
  if (!text || !is_plain_text(*text)) return block_copy("it is not plain text of up to 300 KB");
  may_copy_until_ = {};
  copied_ = *text;
  desktop_->copy(*text);
  return copy_sequence(protocol::to_base64(*text));
}

std::string ClipboardGate::block_copy(std::string_view reason) {
  if (desktop_) desktop_->note_blocked_copy(reason);
  if (Clock::now() < next_message_) return "";
  next_message_ = Clock::now() + kMessageInterval;
  return fmt::format("\r\ncorral: blocked a copy to your clipboard: {}\r\n", reason);
}

}  // namespace corral::terminal
