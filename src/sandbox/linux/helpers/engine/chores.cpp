#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/children.h"
#include "base/error.h"
#include "base/files.h"
#include "plan/launch_spec.h"
#include "sandbox/execute.h"
#include "sandbox/linux/engine/layout.h"
#include "sandbox/linux/helpers/engine/parts.h"

namespace corral::sandbox::engine {
namespace {

// In each script, $0 is podman.
constexpr const char* kRemoveLeftovers = R"sh(
all=$("$0" ps -aq) && [ -n "$all" ] &&
  "$0" rm -fv $("$0" container inspect -f '{{if .HostConfig.AutoRemove}}{{.ID}}{{end}}' $all)
)sh";

// The first check comes within a second, as under systemd. Status 1 is a check that failed.
constexpr const char* kCheckHealth = R"sh(
while read -r id; do
  {
    pause=$("$0" container inspect -f '{{with .Config.Healthcheck}}{{.Interval.Seconds}}{{end}}' "$id")
    [ -n "$pause" ] || exit
    [ "$pause" != 0 ] || pause=30
    started() { "$0" container inspect -f '{{.State.StartedAt}}' "$id"; }
    first=$(started)
    sleep 0.5
    while [ "$(started)" = "$first" ]; do
      "$0" healthcheck run "$id"
      [ $? -le 1 ] && sleep "$pause" || exit
    done
  } </dev/null &
done <>"$1"
)sh";

pid_t start_script(const char* script, const std::string& podman,
                   const host::Environment& environment) {
  const pid_t child = check(fork(), "start a shell");
  if (child > 0) return child;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null, stream);
  execute({{"/bin/sh", "-c", script, podman, kStartedPipe}, environment});
}

}  // namespace

// Those started with --rm that an earlier run's end cut off.
void remove_leftovers(const std::string& podman, const host::Environment& environment) {
  const std::string list =
      std::string(kOwnFolder) + kOwnStore + "/graph/overlay-containers/containers.json";
  struct stat status {};
  if (stat(list.c_str(), &status) == 0 && status.st_size > off_t{sizeof "null"})
    wait_for_child(start_script(kRemoveLeftovers, podman, environment));
}

void start_health_checks(const std::string& podman, const host::Environment& environment) {
  check(mkfifo(kStartedPipe, 0600), "create", kStartedPipe);
  start_script(kCheckHealth, podman, environment);
}

void stop_containers(const std::string& podman, const host::Environment& environment) {
  if (entries_if_listed(AT_FDCWD, "/run/crun").empty()) return;
  const std::string script = "exec \"$0\" stop --all --time " + std::to_string(kSecondsToStop);
  wait_for_child(start_script(script.c_str(), podman, environment));
}

}  // namespace corral::sandbox::engine
