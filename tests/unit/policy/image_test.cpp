#include <gtest/gtest.h>

#include "policy/keys_image.h"

namespace corral::policy {
namespace {

TEST(ImageReference, IsSpelledAsDockerMeansIt) {
  const std::string digest = "@sha256:" + std::string(64, 'a');
  const std::map<std::string, std::string> references = {
      {"node", "docker.io/library/node:latest"},
      {"node:22.1", "docker.io/library/node:22.1"},
      {"docker.io/node", "docker.io/library/node:latest"},
      {"ada/tools:V1", "docker.io/ada/tools:V1"},
      {"docker://ghcr.io/a/b", "ghcr.io/a/b:latest"},
      {"localhost:5000/box", "localhost:5000/box:latest"},
      {"a.test:5000/box:1" + digest, "a.test:5000/box" + digest},
      {"node" + digest, "docker.io/library/node" + digest},
  };
  for (const auto& [typed, meant] : references)
    EXPECT_EQ(registry_reference(typed, {}), "docker://" + meant);
  EXPECT_EQ(registry_of("docker://a.test:5000/box:1"), "a.test:5000");
}

TEST(ImageReference, IsNoFlagPathOrOtherSource) {
  for (const char* typed :
       {"", "--insecure", "/etc", "dir:/etc", "https://a.test/b", "Node", "a b"})
    EXPECT_THROW(registry_reference(typed, {}), Error) << typed;
}

}  // namespace
}  // namespace corral::policy
