#include "run/image/fetch.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/children.h"
#include "base/files.h"
#include "base/path.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/shortage.h"
#include "base/text.h"
#include "host/image_facts.h"
#include "plan/limits.h"
#include "policy/keys_image.h"
#include "sandbox/tool.h"

namespace corral::run {
namespace {

constexpr int kMillisecondsBetweenLooks = 20;
constexpr int kDownloadTooLarge = 124;
constexpr std::size_t kMostComplaintBytes = 1024;
constexpr std::chrono::hours kLongestUnpacking{1};

std::uint64_t bytes_in_folder(const std::string& folder) {
  std::uint64_t sum = 0;
  for (const FolderEntry& entry : entries_of(AT_FDCWD, folder)) {
    struct stat status {};
    if (lstat(join_path(folder, entry.name).c_str(), &status) == 0) sum += status.st_size;
  }
  return sum;
}

std::string last_complaint(std::string_view errors) {
  const std::vector<std::string_view> lines = split(errors, '\n');
  if (lines.empty()) return "the program gave no reason";
  // corral-image's own line comes last, after tar's cause and its summing up.
  std::string text(lines.back());
  if (lines.size() > 2 && lines[lines.size() - 3].starts_with("tar: "))
    text.append(": ").append(lines[lines.size() - 3]);
  // Or it could not start its tool.
  if (lines.size() > 1 && lines[lines.size() - 2].starts_with("corral: "))
    text = lines[lines.size() - 2].substr(std::string_view("corral: ").size());
  constexpr std::string_view kSkopeosMessage = " msg=\"";
  if (const std::size_t at = text.find(kSkopeosMessage);
      at != std::string::npos && text.ends_with('"')) {
    text = text.substr(at + kSkopeosMessage.size(), text.size() - at - kSkopeosMessage.size() - 1);
    std::erase(text, '\\');
  }
  text.resize(std::min(text.size(), kMostComplaintBytes));
  return text;
}

}  // namespace

ImageFetch::ImageFetch(const policy::Policy& policy, const host::Locations& locations,
                       const bridge::HostPrograms& programs)
    : policy_(policy), locations_(locations), programs_(programs), draft_(locations) {
  if (programs.find("skopeo").empty())
    refuse("skopeo is not installed", {{"on Debian and Ubuntu", "sudo apt-get install skopeo"}});
  if (const auto& disk = policy.resources.disk) most_bytes_ = std::min(most_bytes_, disk->value);
}

void ImageFetch::refuse(std::string_view why, std::vector<Fix> fixes) const {
  const policy::Setting<std::string>& image = policy_.image.value();
  throw policy::error_at(image.origin, fmt::format("cannot use {}: {}", image.value, why),
                         std::move(fixes));
}

void ImageFetch::refuse_size() const {
  refuse(fmt::format("it takes more than {}, or more than the disk can spare",
                     plan::size_text(most_bytes_)),
         {{"fix", most_bytes_ < kMostBytes ? "fetch it once without the disk limit"
                                           : "free some space, or use a smaller image"}});
}

// A child watches it, and so can end it even if corral is killed.
void ImageFetch::download(std::vector<std::string> words, const std::string& into) const {
  const std::string log = draft_.folder("notes") + "/errors";
  const Fd errors(check(open(log.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), "create", log));
  struct statvfs disk {};
  check(fstatvfs(errors.get(), &disk), "look at", into);
  const std::uint64_t most =
      std::min(most_bytes_, std::uint64_t{disk.f_bavail} * disk.f_frsize / 2);
  Pipe lifeline = make_pipe();
  const pid_t watcher = check(fork(), "start", words.at(0));
  if (watcher == 0) {
    exit_with([&] {
      setsid();
      lifeline.writer.reset();
      const pid_t tool = programs_.start(words, {-1, -1, errors.get()}, {{"TMPDIR", into}});
      int status = 0;
      for (pollfd gone{lifeline.reader.get(), POLLIN, 0}; waitpid(tool, &status, WNOHANG) == 0;) {
        if (poll(&gone, 1, kMillisecondsBetweenLooks) <= 0 && bytes_in_folder(into) <= most)
          continue;
        kill(-tool, SIGKILL);
        wait_for_child(tool);
        return kDownloadTooLarge;
      }
      return status == 0 ? 0 : 1;
    });
  }
  const int status = shell_status(wait_for_child(watcher));
  if (status == kDownloadTooLarge) refuse_size();
  if (status == 0) return;
  refuse(last_complaint(read_file(log, 1 << 20).value_or("")),
         {{"if it is private", "log in on the host, with docker login or skopeo login"},
          {"if you built it here", "--image docker-daemon:NAME, or containers-storage:NAME"}});
}

std::string ImageFetch::from_registry(const std::string& reference) {
  const std::string blobs = draft_.folder("blobs");
  std::vector<std::string> words = {"skopeo",       "copy",
                                    "--quiet",      "--remove-signatures",
                                    "--digestfile", draft_.folder("notes") + "/digest"};
  // As with Docker, a registry on this machine needs no TLS.
  const std::string_view registry = policy::registry_of(reference);
  if (registry.starts_with("localhost:") || registry.starts_with("127.0.0.1:"))
    words.emplace_back("--src-tls-verify=false");
  words.insert(words.end(), {reference, "dir:" + blobs});
  download(std::move(words), blobs);
  return unpack();
}

std::string ImageFetch::place_for_archive() const {
  return draft_.folder("saved") + "/image.tar";
}

std::string ImageFetch::from_local_store(const std::string& tool, const std::string& id) {
  const std::string archive = place_for_archive();
  download({tool, "save", "--output", archive, id}, std::string(parent_of(archive)));
  return from_file(archive);
}

// Gives the program's complaint, or nothing.
std::optional<std::string> ImageFetch::try_on_file(std::vector<std::string> words,
                                                   const std::string& path) const {
  const sandbox::ToolResult result = sandbox::run_confined(
      locations_,
      {.command = std::move(words),
       .readable = {path},
       .writable = {draft_.folder("blobs"), draft_.folder("notes"), draft_.folder("temporary")},
       .timeout = kLongestUnpacking,
       .max_disk = 2 * most_bytes_});
  if (result.status == kExitSignalBase + SIGKILL) refuse_size();
  return result.status == 0 ? std::nullopt : std::optional(last_complaint(result.errors));
}

std::string ImageFetch::from_file(const std::string& path) {
  const std::string temporary = draft_.folder("temporary");
  const auto copy = [&](const std::string& source) {
    return try_on_file(
        {"skopeo", "--insecure-policy", "--tmpdir", temporary, "copy", "--quiet", "--digestfile",
         draft_.folder("notes") + "/digest", source, "dir:" + draft_.folder("blobs")},
        path);
  };
  const bool is_layout = resolve(path).kind == FileKind::Folder;
  std::optional<std::string> complaint = copy((is_layout ? "oci:" : "docker-archive:") + path);
  // skopeo opens an OCI archive only where it can give the files their owners.
  if (complaint && !is_layout &&
      !try_on_file({"tar", "--extract", "--file", path, "--directory", temporary}, path) &&
      has_entry(temporary + "/index.json")) {
    complaint = copy("oci:" + temporary);
  }
  if (complaint && complaint->starts_with("corral: "))
    refuse(*complaint, {});  // no fault of the file's
  if (complaint) refuse(*complaint, {{"make one with", "docker save --output image.tar NAME"}});
  return unpack();
}

std::string ImageFetch::unpack() const {
  const auto noted = read_no_links(AT_FDCWD, draft_.folder("notes") + "/digest", 128);
  if (!noted) throw_if_shortage("read the image's digest");
  std::string digest(trim(noted.value_or("")));
  if (!host::is_image_digest(digest)) refuse("skopeo gave no digest");
  if (has_entry(host::image_folder(locations_, digest))) return digest;
  const std::string program =
      resolve(join_path(parent_of(locations_.gateway), "corral-image")).path;
  const std::string blobs = draft_.folder("blobs");
  const std::string image = draft_.folder("image");
  const sandbox::ToolResult result =
      sandbox::run_confined(locations_, {.command = {program, blobs, digest},
                                         .start_folder = image,
                                         .readable = {program, blobs},
                                         .writable = {image},
                                         .timeout = kLongestUnpacking,
                                         .max_disk = most_bytes_});
  if (result.status == kExitSignalBase + SIGKILL) refuse_size();
  if (result.status != 0) refuse(last_complaint(result.errors));
  draft_.commit(digest);
  return digest;
}

}  // namespace corral::run
