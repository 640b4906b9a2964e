# shellcheck shell=bash
# shellcheck disable=SC2154 # common.sh sets the folders
# From 23.10, Ubuntu gives user namespaces only to programs with an AppArmor profile.

restricts_namespaces() {
  [[ $(PATH=$PATH:/usr/sbin sysctl -n kernel.apparmor_restrict_unprivileged_userns 2>/dev/null) == 1 ]]
}

# Has a name of its own for each program, since loading a profile replaces any other of its name.
profile_for() {
  local text special='[]["\*?{}^[:cntrl:]]'
  [[ ! $1 =~ $special ]] ||
    die "An AppArmor profile cannot name $1. Set CORRAL_BUILD to a folder with a plainer name."
  text=$(<"$source_dir/packaging/apparmor/corral.in")
  text=${text/profile corral /profile corral-build-$(cksum <<<"$1" | cut -d' ' -f1) }
  printf '%s\n' "${text/@CORRAL_PROGRAM@/"$1"}"
}

# offer_profile PROGRAM
# Loads a profile for PROGRAM, with the user's consent. Nothing is written to /etc.
offer_profile() {
  local answer=${CORRAL_APPARMOR-} profile=$build_dir/apparmor/${1##*/}.profile
  mkdir -p "${profile%/*}"
  profile_for "$1" >"$profile"
  local load=(apparmor_parser --replace --skip-cache "$profile")
  cat >&2 <<END
AppArmor here gives user namespaces only to programs with a profile, and the sandbox needs them.
This gives them to whatever is at $1, and to what it starts,
until the next restart:
  sudo $(printf '%q ' "${load[@]}")
END
  if [[ -z $answer && -t 0 ]]; then read -rp "Run it now? [y/N] " answer || true; fi
  [[ $answer == [yY] || $answer == yes ]] ||
    die "The profile is not loaded. Run that command, or try again with CORRAL_APPARMOR=yes."
  as_root "${load[@]}"
}

# allow_namespaces_to_corral PROGRAM
allow_namespaces_to_corral() {
  if restricts_namespaces && [[ $("$1" doctor --json) =~ \"cause\":\ ?\"apparmor\" ]]; then
    offer_profile "$(realpath "$1")"
  fi
}

# The tests make namespaces themselves, and run copies of corral. So they start through a program with
# a profile, which they inherit. This sets `with_namespaces` to the words that go before them.
allow_namespaces_to_tests() {
  with_namespaces=(env)
  restricts_namespaces || return 0
  mkdir -p "$build_dir/apparmor"
  with_namespaces=("$(realpath "$build_dir")/apparmor/with-namespaces")
  printf '#!/bin/sh\nexec "$@"\n' >"${with_namespaces[0]}"
  chmod 700 "${with_namespaces[0]}"
  [[ $("${with_namespaces[0]}" cat /proc/self/attr/current) == corral-build-* ]] ||
    offer_profile "${with_namespaces[0]}"
}
