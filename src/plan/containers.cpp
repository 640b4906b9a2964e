#include "plan/containers.h"

#include <fmt/format.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/environment.h"
#include "plan/plan.h"
#include "plan/system_files.h"

namespace corral::plan {
namespace {

constexpr const char* kEngineClients = "/run/corral/engine/bin";

// Docker's own client if there is one, as its flags and output are what a job has outside.
constexpr const char* kDockerScript = R"sh(#!/bin/sh
real=$(IFS=:; for folder in $PATH; do
  if [ -x "$folder/docker" ] && [ "$(head -c 2 "$folder/docker")" != '#!' ]; then
    echo "$folder/docker"; break
  fi
done)
if [ "$1" = compose ] && ! {{ [ "$real" ] && "$real" compose version >/dev/null 2>&1; }}; then
  shift
  command -v docker-compose >/dev/null && exec docker-compose "$@"
  echo 'corral: docker compose needs Compose on the host, as docker-compose on PATH' >&2
  exit 127
fi
exec "${{real:-{0}/podman}}" "$@"
)sh";

void refuse_engine_if(bool is_so, const policy::Policy& policy, const std::string& reason,
                      std::vector<Fix> fixes) {
  if (is_so) throw policy::error_at(policy.containers.origin, reason, std::move(fixes));
}

void refuse_impossible_engine(const policy::Policy& policy, const host::EngineFacts& engine,
                              const Plan& plan) {
  refuse_engine_if(plan.launch.identity.mode != Identity::Mode::Same, policy,
                   "containers need the subordinate ids of an ordinary user",
                   {{"fix", "start corral as an ordinary user"}});
  refuse_engine_if(policy.image.has_value(), policy,
                   "the container engine is the host's podman, which an image would hide",
                   {{"keep one of", "--containers, --image"}});
  refuse_engine_if(plan.launch.locks.bars_sockets(), policy,
                   "another program supervises system calls here, so docker could have no socket",
                   {{"under WSL, in .wslconfig", "networkingMode=nat, then wsl --shutdown"}});
  refuse_engine_if(!engine.missing.empty(), policy, "containers need what this machine lacks",
                   engine.missing);
  for (const std::string& program : {engine.podman, engine.crun}) {
    const Mount* around = mount_at(plan.launch.mounts, program);
    refuse_engine_if(around == nullptr || around->kind == Mount::Kind::Hide ||
                         around->kind == Mount::Kind::Home ||
                         around->kind == Mount::Kind::Temporary,
                     policy, "the sandbox does not show " + program,
                     {{"grant it", "--ro " + shell_quote(parent_of(parent_of(program)))}});
  }
}

void show_docker(const host::HostFacts& host, LaunchSpec& spec) {
  const auto add_script = [&](std::string_view name, std::string text) {
    put_mount(spec, {Mount::Kind::Text, join_path(kEngineClients, name), FileKind::File, false,
                     std::move(text)});
  };
  add_script("docker", fmt::format(fmt::runtime(kDockerScript), kEngineClients));
  add_script("podman", fmt::format("#!/bin/sh\nexec {} --remote --url unix://{} \"$@\"\n",
                                   shell_quote(host.engine->podman), kEngineSocket));
  put_mount(spec, {Mount::Kind::Host, kEngineProgram, FileKind::File, false,
                   join_path(parent_of(host.locations.gateway), name_of(kEngineProgram))});
  put_mount(spec, {Mount::Kind::Temporary, std::string(parent_of(kEngineSocket)), FileKind::Folder,
                   true});
  for (const char* usual : {"/run/docker.sock", "/var/run/docker.sock"}) {
    const Mount* around = mount_at(spec.mounts, usual);
    if (around == nullptr || around->kind == Mount::Kind::Temporary)
      put_mount(spec, {Mount::Kind::Link, usual, FileKind::Link, false, kEngineSocket});
  }
}

}  // namespace

void plan_containers(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  if (!policy.containers.value || !host.engine) return;
  const host::EngineFacts& engine = *host.engine;
  refuse_impossible_engine(policy, engine, plan);
  show_docker(host, plan.launch);
  const policy::Origin& origin = policy.containers.origin;
  prepend_to_path(kEngineClients, origin, "holds docker", plan);
  // BuildKit is a part of Docker's own engine.
  const host::Environment variables = {{"DOCKER_HOST", std::string("unix://") + kEngineSocket},
                                       {"DOCKER_BUILDKIT", "0"}};
  for (const auto& [name, value] : variables) {
    plan.launch.command.environment[name] = value;
    plan.explanation.rows.push_back({"env", "set", name, origin, "environment filter"});
  }
  const SudoSpec::Installs fate = fate_of_installs(policy);
  plan.launch.engine = {engine.ids, engine.podman, engine.crun,
                        join_path(resolved_project_state(host), kEngineStoresFolder), fate};
  plan.explanation.rows.push_back(
      {"process", "containers",
       fate == SudoSpec::Installs::Kept ? "images stay with the project" : "images go with the run",
       origin, "podman under subordinate ids, with the command's view of files through FUSE"});
  plan.explanation.notices.push_back(
      {"--containers opens more of the kernel: the engine and its containers may use namespaces, "
       "mounts and netfilter",
       true});
}

}  // namespace corral::plan
