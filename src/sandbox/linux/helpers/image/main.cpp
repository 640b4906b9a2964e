// corral-image BLOBS DIGEST: unpacks the image that skopeo has put in the folder BLOBS into the
// current folder, as host/image_facts.h lays it out. corral starts it in a sandbox of its own.

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>

#include "base/children.h"
#include "base/error.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "host/image_facts.h"
#include "sandbox/linux/image/layers.h"
#include "sandbox/linux/image/manifest.h"

namespace corral::sandbox {
namespace {

constexpr std::size_t kMostImageFiles = 1'000'000;
constexpr std::size_t kMostLibcBytes = 64 << 20;

// False if the program fails. It says why itself.
bool run_tool(const std::vector<std::string>& words,
              const std::function<void(std::string_view)>& take_output) {
  Pipe output = make_pipe();
  const pid_t child = check(fork(), "start", words[0]);
  if (child == 0) {
    exit_with([&]() -> int {
      check(dup2(output.writer.get(), STDOUT_FILENO), "take the output of", words[0]);
      execvp(words[0].c_str(), null_terminated(words).data());
      throw_errno("run", words[0]);
    });
  }
  output.writer.reset();
  std::array<char, 65536> buffer{};
  while (const ssize_t count = check(read(output.reader.get(), buffer.data(), buffer.size()),
                                     "hear from", words[0])) {
    take_output({buffer.data(), static_cast<std::size_t>(count)});
  }
  return wait_for_child(child) == 0;
}

// The store is shared, so nothing of an image is read until it has the digest that it is kept by.
std::string checked_blob(const std::string& path, std::string_view digits) {
  std::string sum;
  if (!run_tool({"sha256sum", "--zero", path}, [&](std::string_view text) { sum += text; }))
    throw Error("sha256sum cannot check " + std::string(name_of(path)));
  if (!sum.starts_with(digits)) throw Error(std::string(name_of(path)) + " has another digest");
  return path;
}

std::string read_image_json(const std::string& path) {
  std::optional<std::string> text = read_file(path, kMostImageJsonBytes);
  if (!text) throw_errno("read", name_of(path));
  return std::move(*text);
}

std::string own_platform() {
  utsname system{};
  uname(&system);
  return std::string_view(system.machine) == "x86_64" ? "linux/amd64" : "linux/arm64";
}

// Into an empty folder, so that no link of an earlier layer can lead tar astray.
void unpack_layer(const std::string& blob, int root, std::size_t& files) {
  check(mkdir("layer", S_IRWXU), "create a folder for a layer");
  const auto count = [&](std::string_view names) {
    files += std::ranges::count(names, '\n');
    if (files > kMostImageFiles)
      throw Error("it has more than " + count_of(kMostImageFiles, "file"));
  };
  if (!run_tool({"tar", "--extract", "--verbose", "--force-local", "--file", blob,
                 "--directory=layer", "--no-same-owner", "--delay-directory-restore",
                 "--warning=none", "--anchored", "--exclude=dev/*", "--exclude=./dev/*"},
                count)) {
    throw Error("tar cannot unpack one of its layers");
  }
  check(chmod("layer", S_IRWXU), "open a layer");
  lay_layer(make_folders("layer").get(), root);
  remove_tree(make_folders(".").get(), "layer");
}

int glibc_of_root() {
  int newest = 0;
  for (const char* top : {"root/usr/", "root/"}) {
    for (const char* folder : {"lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu", "lib64", "lib"}) {
      const auto bytes = read_file(std::string(top) + folder + "/libc.so.6", kMostLibcBytes);
      const bool is_images = open_no_links(AT_FDCWD, std::string(top) + folder, O_PATH).get() >= 0;
      if (bytes && is_images) newest = std::max(newest, host::newest_glibc_named_in(*bytes));
    }
  }
  return newest;
}

int unpack_image(const std::string& blobs, std::string_view digest) {
  umask(022);
  const auto blob = [&](const std::string& digits) {
    return checked_blob(join_path(blobs, digits), digits);
  };
  const ImageManifest manifest = read_image_manifest(read_image_json(
      checked_blob(join_path(blobs, "manifest.json"), digest.substr(digest.find(':') + 1))));
  const ImageConfig config = read_image_config(read_image_json(blob(manifest.config)));
  if (config.platform != own_platform())
    throw Error("it is for " + config.platform + ", and this machine is " + own_platform());
  check(mkdir("root", 0755), "create the image's root");
  std::size_t files = 0;
  for (const std::string& layer : manifest.layers)
    unpack_layer(blob(layer), make_folders("root").get(), files);
  const Fd here = make_folders(".");
  replace_file(here.get(), "environment", config.environment);
  replace_file(here.get(), "glibc", std::to_string(glibc_of_root()));
  check(syncfs(here.get()), "write the image");
  return 0;
}

}  // namespace
}  // namespace corral::sandbox

int main(int count, char** words) try {
  if (count != 3) throw corral::Error("corral-image is for corral to start");
  return corral::sandbox::unpack_image(words[1], words[2]);
} catch (const std::exception& failure) {
  corral::write_all(STDERR_FILENO, std::string(failure.what()) + "\n");
  return 1;
}
