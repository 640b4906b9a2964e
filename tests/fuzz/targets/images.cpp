#include <unistd.h>

#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/text.h"
#include "host/image_facts.h"
#include "policy/keys_image.h"
#include "run/image/dev_container.h"
#include "sandbox/linux/image/layers.h"
#include "sandbox/linux/image/manifest.h"
#include "target.h"

namespace corral::fuzz {
namespace {

bool check_image_reference(std::string_view text) {
  return accepts([&] {
    const std::string reference = policy::registry_reference(text, {});
    expect(reference.starts_with(policy::kRegistryTransport), "it is a registry's");
    expect(is_only_text(reference) && !contains(reference, " "), "it is one word");
  });
}

bool check_image_manifest(std::string_view text) {
  return accepts([&] {
    sandbox::ImageManifest manifest = sandbox::read_image_manifest(text);
    manifest.layers.push_back(manifest.config);
    for (const std::string& name : manifest.layers)
      expect(host::is_image_digest("sha256:" + name), "a blob's name is no path");
  });
}

bool check_image_config(std::string_view text) {
  return accepts([&] {
    const sandbox::ImageConfig config = sandbox::read_image_config(text);
    for (const std::string_view variable : split(config.environment, '\0'))
      expect(contains(variable.substr(1), "="), "each variable has a name and a value");
  });
}

bool check_dev_container(std::string_view text) {
  std::optional<protocol::ValueTree> values = protocol::read_json(text);
  return values && accepts([&] {
           run::DevContainer dev(*values, "/p/.devcontainer/devcontainer.json", "/p");
           expect(dev.build.empty() == dev.reference.starts_with(policy::kRegistryTransport),
                  "it is built, or comes from a registry");
           policy::StoredImage image{"sha256:0", {{"PATH", "/bin"}}};
           dev.complete(image);
           expect(image.environment.contains("PATH"), "there is still a PATH");
           expect(!contains(image.set_up, "\0"s), "the script is text");
         });
}

// A line is "d", "f" or "l" and a path, or "-" for the next layer. Every link leads outside.
bool check_image_layers(std::string_view lines) {
  const std::string top = scratch_folder() + "/image";
  remove_tree(make_folders(scratch_folder()).get(), "image");
  store_file(top + "/outside/kept", "");
  const Fd root = make_folders(top + "/root");
  Fd layer = make_folders(top + "/layer");
  bool is_laid = true;
  while (!lines.empty() && is_laid) {
    const std::string line(take_line(lines));
    const std::string path = line.substr(std::min<std::size_t>(line.size(), 1));
    const Fd folder = open_no_links(layer.get(), "./" + std::string(parent_of(path)), O_PATH);
    const std::string name(name_of(path));
    if (line.starts_with('d')) mkdirat(folder.get(), name.c_str(), 0700);
    if (line.starts_with('f')) mknodat(folder.get(), name.c_str(), S_IFREG | 04755, 0);
    if (line.starts_with('l')) symlinkat((top + "/outside").c_str(), folder.get(), name.c_str());
    if (line != "-") continue;
    is_laid = accepts([&] { sandbox::lay_layer(layer.get(), root.get()); });
    remove_tree(make_folders(top).get(), "layer");
    layer = make_folders(top + "/layer");
  }
  expect(has_entry(top + "/outside/kept") && entries_of(AT_FDCWD, top + "/outside").size() == 1 &&
             entries_of(AT_FDCWD, top).size() == 3,
         "nothing outside the root has changed");
  return is_laid;
}

Target images_target() {
  const std::string part = R"({"digest": "sha256:)" + std::string(64, 'a') + "\"}";
  return {
      {{'r', check_image_reference, {"node:22", "a.test:5000/b/c@sha256:00"}},
       {'m', check_image_manifest, {R"({"config": )" + part + R"(, "layers": [)" + part + "]}"}},
       {'c', check_image_config, {R"({"os": "linux", "config": {"Env": ["A=b", "C="]}})"}},
       {'d',
        check_dev_container,
        {R"({"image": "a", "remoteEnv": {"PATH": "${containerEnv:PATH}:${localEnv:A:b}"}})",
         R"({"build": {"dockerfile": "D", "args": {"A": 1}}, "mounts": ["a"],
                 "postCreateCommand": {"a": "b", "c": ["d", "${localWorkspaceFolder}"]}})"}},
       {'l',
        check_image_layers,
        {"la\ndb\nlb/c\n-\nda\nfa/.wh.kept\nfa/x\ndb\nfb/.wh..wh..opq\n-"}}},
      {".wh.", "..", "null", "${", "\\u0000", "containerEnv", "dockerFile", "\n-\n"}};
}

const bool kHasImages = add_target("images", images_target);

}  // namespace
}  // namespace corral::fuzz
