#include "bridge/user_desktop.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/letters.h"
#include "base/path.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/rewrite.h"
#include "base/text.h"
#include "protocol/encoding.h"

namespace corral::bridge {
namespace {

constexpr std::chrono::seconds kClipboardPatience{5};
constexpr std::size_t kMostDroppedFiles = 16;

// pbpaste gives only text. osascript prints the image as «data PNGf89504E47...».
constexpr const char* kPasteOnMac =
    "/usr/bin/osascript -e 'the clipboard as «class PNGf»' | LC_ALL=C /usr/bin/sed "
    "'s/.*PNGf//; s/[^0-9A-F]*$//' | /usr/bin/xxd -r -p";

// Empty unless the bytes begin as an image does. xclip gives whatever it has, for any type.
std::string_view image_ending(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG\r\n\x1a\n")) return "png";
  if (bytes.starts_with("\xff\xd8\xff")) return "jpg";
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) return "gif";
  return bytes.size() > 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP" ? "webp"
                                                                                        : "";
}

// Terminals write dropped files as a shell's words, or as file URLs.
std::vector<std::string> dropped_paths(std::string_view text) {
  std::vector<std::string> paths(1);
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\\' && quote != '\'' && at + 1 < text.size()) {
      paths.back() += text[++at];
    } else if (quote == 0 ? letter == '\'' || letter == '"' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else if (quote == 0 && (letter == ' ' || letter == '\n' || letter == '\r')) {
      paths.emplace_back();
    } else {
      paths.back() += letter;
    }
  }
  std::erase(paths, "");
  for (std::string& path : paths) {
    if (path.starts_with("file:///")) path = protocol::percent_decode_leniently(path.substr(7));
  }
  return paths;
}

// A terminal may change or drop the rest as it pastes, such as line ends.
std::string letters_of(std::string text) {
  std::erase_if(text, [](char letter) { return !is_alphanumeric(letter); });
  return text;
}

bool has_image_name(const std::string& path) {
  const std::string ending = lowercase(path.substr(path.rfind('.') + 1));
  return path.starts_with('/') && path.find('\0') == std::string::npos &&
         (ending == "png" || ending == "jpg" || ending == "jpeg" || ending == "gif" ||
          ending == "webp");
}

}  // namespace

UserDesktop::UserDesktop(const plan::Plan& plan, std::shared_ptr<const BridgeFolder> folder,
                         std::function<void(record::Event)> log)
    : spec_(plan.bridges),
      is_mac_(plan.platform == host::Platform::Macos),
      mounts_(spec_->images ? plan.launch.mounts : std::vector<plan::Mount>()),
      writable_(plan.network, plan.locations),
      programs_(plan),
      folder_(std::move(folder)),
      log_(std::move(log)) {}

// Nothing where there is no desktop, as over SSH. Throws if there is one, but no program for it.
std::vector<std::string> UserDesktop::clipboard_tool(const std::string& job) const {
  using Words = std::vector<std::string>;
  if (spec_->desktop_tools.contains(job)) return spec_->desktop_tools.at(job);
  const bool copies = job == "copy";
  if (is_mac_) return copies ? Words{"/usr/bin/pbcopy"} : Words{"/bin/sh", "-c", kPasteOnMac};
  host::Environment host = programs_.environment();
  std::vector<Words> tools;
  if (!host["WAYLAND_DISPLAY"].empty()) {
    tools.push_back(copies ? Words{"wl-copy", "--type", "text/plain"}
                           : Words{"wl-paste", "--type", "image/png"});
  }
  if (!host["DISPLAY"].empty()) {
    tools.push_back(copies ? Words{"xclip", "-selection", "clipboard"}
                           : Words{"xclip", "-selection", "clipboard", "-t", "image/png", "-o"});
  }
  for (const Words& words : tools) {
    if (!programs_.find(words.front()).empty()) return words;
  }
  if (tools.empty()) return {};
  throw Error(tools.front().front() + " is not installed");
}

std::vector<std::string> UserDesktop::opener() const {
  if (spec_->desktop_tools.contains("open")) return spec_->desktop_tools.at("open");
  // $BROWSER lists commands between colons, and each may have %s for the link.
  std::string command = programs_.environment()["BROWSER"];
  command.resize(std::min(command.size(), command.find(':')));
  if (command.empty()) return {is_mac_ ? "/usr/bin/open" : "xdg-open"};
  for (const char* quoted : {"'%s'", "\"%s\""}) replace_all(command, quoted, "%s");
  if (replace_all(command, "%s", "\"$1\"") == 0) command += " \"$1\"";
  return {"/bin/sh", "-c", command, "sh"};
}

std::string UserDesktop::paste_image() {
  if (!spec_->images) return "";
  try {
    const std::vector<std::string> tool = clipboard_tool("paste");
    if (tool.empty()) return "";
    const ProgramResult read = programs_.run(tool, "", kMaxImageBytes, kClipboardPatience);
    // Other failures say that the clipboard has no image.
    if (read.status > kExitSignalBase) {
      throw Error(
          fmt::format("{} was ended by signal {}", tool.front(), read.status - kExitSignalBase));
    }
    return import_image(read.output, "the clipboard");
  } catch (const Error& error) {
    note_failure("paste", fmt::format("Ctrl-V brought no image: {}", error.what()));
    return "";
  }
}

std::string UserDesktop::drop_images(std::string_view pasted) {
  if (!spec_->images) return "";
  const std::string whole(trim(pasted));
  const std::vector<std::string> paths =
      has_image_name(whole) && has_entry(whole) ? std::vector{whole} : dropped_paths(whole);
  if (paths.size() > kMostDroppedFiles || !std::ranges::all_of(paths, has_image_name)) return "";
  try {
    // Otherwise the command could choose the file, and wait for the user's next paste.
    const std::string copied = letters_of(last_copy_);
    if (!copied.empty() && copied.find(letters_of(whole)) != std::string::npos) {
      throw Error("the command itself had copied that path");
    }
    std::vector<std::string> inside;
    bool has_any = false;
    for (const std::string& path : paths) {
      const std::string imported = import_file(path);
      has_any = has_any || !imported.empty();
      inside.push_back(imported.empty() ? shell_quote(path) : imported);
    }
    return has_any ? join(inside, " ") : "";
  } catch (const Error& error) {
    note_failure("drop", fmt::format("a dropped image stayed outside: {}", error.what()));
    return "";
  }
}

// Neither granted, nor denied by a rule.
bool UserDesktop::is_out_of_sight(const std::string& path) const {
  const plan::Mount* around = plan::mount_at(mounts_, path);
  return around == nullptr || around->kind == plan::Mount::Kind::Home ||
         around->kind == plan::Mount::Kind::Temporary;
}

std::string UserDesktop::import_file(const std::string& path) {
  const ResolvedPath where = resolve(path);
  if (where.kind != FileKind::File || !is_out_of_sight(where.path)) return "";
  if (const std::string link = writable_.doubtful_link(path); !link.empty()) {
    throw Error(link + " is a link that a sandbox could have made");
  }
  const std::optional<std::string> bytes = read_no_links(AT_FDCWD, where.path, kMaxImageBytes);
  if (!bytes) throw_errno("read up to 32 MB of", path);
  return import_image(*bytes, path);
}

std::string UserDesktop::import_image(std::string_view bytes, std::string_view source) {
  const std::string_view ending = image_ending(bytes);
  if (ending.empty()) return "";
  if (image_bytes_ + bytes.size() > kMaxBytesOfImages) throw Error("a run takes 512 MB of images");
  image_bytes_ += bytes.size();
  const std::string path = folder_->add_file(fmt::format("image-{}.{}", ++images_, ending), bytes);
  log_({.method = "paste",
        .reason = fmt::format("an image from {}", source),
        .bytes_received = bytes.size()});
  return shell_quote(path);
}

// The terminal is told as well, which is all that works over SSH.
void UserDesktop::copy(const std::string& text) {
  constexpr std::size_t kShownBytes = 60;
  last_copy_ = text;
  log_({.method = "copy", .reason = "text to the clipboard", .bytes_sent = text.size()});
  {
    const std::lock_guard lock(mutex_);
    remarks_["copied"] =
        fmt::format("the command put {} bytes on your clipboard: {}{}", text.size(),
                    text.substr(0, kShownBytes), text.size() > kShownBytes ? "..." : "");
  }
  try {
    const std::vector<std::string> tool = clipboard_tool("copy");
    if (!tool.empty() && programs_.run(tool, text, 0, kClipboardPatience).status != 0) {
      throw Error(tool.front() + " failed");
    }
  } catch (const Error& error) {
    note_failure("copy", fmt::format("a copy went only to your terminal: {}", error.what()));
  }
}

void UserDesktop::note_blocked_copy(std::string_view reason) {
  note_failure("copy", fmt::format("a copy to your clipboard was blocked: {}", reason));
}

void UserDesktop::note_failure(const char* job, const std::string& text) {
  log_({.allowed = false, .method = job, .reason = text});
  const std::lock_guard lock(mutex_);
  remarks_[job] = text;
}

std::vector<Error> UserDesktop::take_remarks() {
  const std::lock_guard lock(mutex_);
  std::vector<Error> remarks;
  for (const auto& [kind, text] : std::exchange(remarks_, {})) remarks.emplace_back(text);
  return remarks;
}

}  // namespace corral::bridge
