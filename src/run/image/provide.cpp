#include "run/image/provide.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/children.h"
#include "base/files.h"
#include "base/path.h"
#include "base/report.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/platform.h"
#include "host/writable_history.h"
#include "policy/keys_image.h"
#include "protocol/host_name.h"
#include "run/image/dev_container.h"
#include "run/image/fetch.h"
#include "run/prepare/make_plan.h"
#include "run/supervise.h"

namespace corral::run {
namespace {

constexpr std::chrono::seconds kPatienceForLocalStore{60};
constexpr const char* kBuildScript =
    R"(podman build --tag localhost/devcontainer "$@" >&2 && podman save localhost/devcontainer)";

// Empty if nothing is there.
std::string stamp_of_file(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) < 0) return {};
  const timespec changed = status.st_ctim;
  return fmt::format("\n{} {} {}.{}", status.st_ino, status.st_size, changed.tv_sec,
                     changed.tv_nsec);
}

std::string podmans_list_of_images(const host::Locations& locations) {
  const char* data = std::getenv("XDG_DATA_HOME");
  std::string folder = data != nullptr && data[0] == '/' ? data : locations.home + "/.local/share";
  if (geteuid() == 0) folder = "/var/lib";
  return folder + "/containers/storage/overlay-images/images.json";
}

class ImageProvider {
 public:
  ImageProvider(policy::Policy& policy, const host::Locations& locations)
      : policy_(policy), locations_(locations), source_(policy.image.value().value) {
    if (source_ == policy::kDevContainer)
      source_ = dev_.emplace(DevContainer::of_project(locations)).reference;
    key_ = lasting_key();
  }

  void look_up() {
    if (!key_.empty()) policy_.stored_image = look_up_image(locations_, key_);
  }

  void fetch(bool quiet) {
    // It also refuses what this host or its floor cannot run, before anything is fetched.
    const bridge::HostPrograms programs(make_plan(policy_, locations_, {}));
    const bool is_local =
        source_.starts_with("containers-storage:") || source_.starts_with("docker-daemon:");
    const std::string tool = source_.starts_with("docker-daemon:") ? "docker" : "podman";
    const std::string id = is_local ? id_in_local_store(programs, tool) : "";
    if (is_local) policy_.stored_image = look_up_image(locations_, id);
    if (!policy_.stored_image) {
      if (!quiet) report(source_.empty() ? "building the dev container" : "fetching " + source_);
      ImageFetch fetching(policy_, locations_, programs);
      const std::string digest =
          is_local ? fetching.from_local_store(tool, id) : fetch_other(fetching);
      policy_.stored_image = name_image(locations_, is_local ? id : key_, digest);
    }
    if (is_local && !key_.empty()) name_image(locations_, key_, policy_.stored_image->digest);
  }

  void complete() {
    if (!dev_ || !policy_.stored_image) return;
    for (std::string& remark : dev_->complete(*policy_.stored_image))
      policy_.remarks.push_back({std::move(remark), true});
  }

 private:
  [[noreturn]] void refuse(const std::string& why, std::vector<Fix> fixes) const {
    throw policy::error_at(policy_.image.value().origin, why, std::move(fixes));
  }

  // What tells this image from any that the source gave before. Empty if only its store can say.
  [[nodiscard]] std::string lasting_key() const {
    if (source_.empty()) return key_of_build();
    if (source_.starts_with(policy::kRegistryTransport)) return source_;
    if (source_.starts_with("docker-daemon:")) return {};
    const std::string stamp = source_.starts_with('/')
                                  ? stamp_of_file(source_) + stamp_of_file(source_ + "/index.json")
                                  : stamp_of_file(podmans_list_of_images(locations_));
    return stamp.empty() ? "" : source_ + stamp;
  }

  // A build can copy whatever its sandbox shows, so it serves only runs that see the same.
  [[nodiscard]] std::string key_of_build() const {
    const DevContainer& dev = dev_.value();
    const std::string path = resolve(dev.dockerfile).path;
    if (!is_within(path, locations_.project))
      refuse(dev.dockerfile + " lies outside the project", {{"fix", "copy it into .devcontainer"}});
    const auto text = read_no_links(AT_FDCWD, path, DevContainer::kMostFileBytes);
    if (!text) throw_errno("read the dev container's", dev.dockerfile);
    const policy::ScanMode usual = policy_.agent ? policy::ScanMode::Mask : policy::ScanMode::Off;
    std::string key = fmt::format("{}\n{}\n{}\n", locations_.project, join(dev.build, "\n"),
                                  static_cast<int>(policy_.scan ? policy_.scan->value : usual));
    for (const policy::FileRule& rule : policy_.fs.rules)
      key += fmt::format("{} {} {}\n", static_cast<int>(rule.access), rule.path, rule.glob);
    return key + *text;
  }

  [[nodiscard]] std::string id_in_local_store(const bridge::HostPrograms& programs,
                                              const std::string& tool) const {
    const std::string name = source_.substr(source_.find(':') + 1);
    const bridge::ProgramResult found = programs.run(
        {tool, "image", "inspect", "--format={{.Id}}", name}, "", 4096, kPatienceForLocalStore);
    if (found.status != 0) refuse(tool + " has no image " + name, {{"see", tool + " images"}});
    return std::string(trim(found.output));
  }

  std::string fetch_other(ImageFetch& fetching) const {
    if (source_.empty()) return fetching.from_file(build(fetching.place_for_archive()));
    if (source_.starts_with(policy::kRegistryTransport)) {
      refuse_closed_registry();
      return fetching.from_registry(source_);
    }
    const ResolvedPath where = resolve(source_);
    if (where.kind == FileKind::Missing) refuse(source_ + " does not exist", {});
    const std::vector<std::string> history = host::read_writable_history(locations_.state);
    for (const Link& link : where.links) {
      if (!is_within(link.path, locations_.project) && !host::was_writable(history, link.path))
        continue;
      refuse(link.path + " is a link that a sandbox could have made",
             {{"if you mean where it leads, name that", shell_quote(where.path)}});
    }
    return fetching.from_file(where.path);
  }

  void refuse_closed_registry() const {
    if (const auto& closed = policy_.network.closed) {
      refuse(
          fmt::format("{} is not stored yet, and {} closes the network", source_, closed->text()),
          {{"fetch it first", "corral run --image " + shell_quote(source_) + " -- true"}});
    }
    const auto registry =
        protocol::HostPort::parse(policy::registry_of(source_)).value_or(protocol::HostPort{});
    for (const policy::NetworkRule& rule : policy_.network.deny) {
      if (rule.matches(registry.host, registry.port == 0 ? 443 : registry.port))
        refuse(fmt::format("{} denies {}", rule.origin.text(), registry.host), {});
    }
  }

  // In a run of its own under the same policy, which writes the archive to its standard output.
  [[nodiscard]] std::string build(const std::string& archive) const {
    policy::Policy builder = policy_;
    builder.containers = {true, policy_.image.value().origin};
    builder.workspace = {policy::Workspace::ReadOnly, builder.containers.origin};
    builder.image.reset();
    builder.publish.clear();
    builder.mcp.clear();
    builder.sudo = {};
    std::vector<std::string> words = {"/bin/sh", "-c", kBuildScript, "sh"};
    words.insert(words.end(), dev_.value().build.begin(), dev_.value().build.end());
    const pid_t child = check(fork(), "start the build");
    if (child == 0) {
      exit_with([&] {
        check(dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO), "open /dev/null");
        check(dup2(open(archive.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDOUT_FILENO),
              "create", archive);
        return supervise(make_plan(builder, locations_, words), {});
      });
    }
    if (wait_for_child(child) != 0) {
      refuse("the dev container's build failed",
             {{"it has this run's network, so it may need",
               "--allow preset:containers --allow preset:apt"}});
    }
    return archive;
  }

  policy::Policy& policy_;
  const host::Locations& locations_;
  std::string source_;  // empty for a dev container that is built
  std::optional<DevContainer> dev_;
  std::string key_;
};

}  // namespace

void provide_image(policy::Policy& policy, const host::Locations& locations, bool quiet) {
  if (!policy.image || policy.stored_image || host::native_platform() != host::Platform::Linux)
    return;
  ImageProvider provider(policy, locations);
  provider.look_up();
  if (!policy.stored_image) provider.fetch(quiet);
  provider.complete();
}

void find_stored_image(policy::Policy& policy, const host::Locations& locations) {
  if (!policy.image || policy.stored_image) return;
  ImageProvider provider(policy, locations);
  provider.look_up();
  provider.complete();
}

}  // namespace corral::run
