# shellcheck shell=bash
# Set-up shared by the scripts. Progress goes to standard error.

source_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build_dir=${CORRAL_BUILD:-$source_dir/build}
cache_dir=${XDG_CACHE_HOME:-$HOME/.cache}/corral-tests
npm_prefix=${CORRAL_NPM_PREFIX:-$cache_dir/npm}
conda_prefix=${CORRAL_CONDA_PREFIX:-$cache_dir/conda}
jobs=$(getconf _NPROCESSORS_ONLN)

say() { printf '== %s\n' "$*" >&2; }

die() {
  printf '%s\n' "$@" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

package_lines() {
  local list
  for list; do grep -Ev '^(#|$)' "$source_dir/scripts/packages/$list.txt"; done | sort -u
}

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]; }

is_offered() { LC_ALL=C apt-cache policy "$1" | grep 'Candidate: [0-9]' >/dev/null; }

project_version() { sed -n 's/^project(corral VERSION \([0-9.]*\) .*/\1/p' "$source_dir/CMakeLists.txt"; }

is_macos() { [[ $OSTYPE == darwin* ]]; }

# install_formulas LIST...
# On macOS: the Homebrew formulas in scripts/packages/brew-LIST.txt.
install_formulas() {
  local list name
  command -v brew >/dev/null || die "Homebrew is missing: see https://brew.sh"
  for list; do
    for name in $(package_lines "brew-$list"); do
      brew list --formula "$name" >/dev/null 2>&1 || brew install --quiet "$name" </dev/null >&2
    done
  done
  # CMake does not search a formula that Homebrew has not linked into its prefix.
  OPENSSL_ROOT_DIR=${OPENSSL_ROOT_DIR:-$(brew --prefix openssl@3)}
  export OPENSSL_ROOT_DIR
}

# install_packages LIST...
# Each line of scripts/packages/LIST.txt names a package. A path after the name makes the package
# needless where that file exists; "optional" lets a distribution lack it.
install_packages() {
  local name note needed=() optional=()
  if is_macos; then
    install_formulas "$@"
    return
  fi
  if ! command -v apt-get >/dev/null; then
    say "no apt-get here: if a step fails, install your system's equivalents of these packages"
    package_lines "$@" | cut -d' ' -f1 | xargs | fold -s >&2
    return
  fi
  while read -r name note; do
    if is_installed "$name" || [[ $note == /* && -e $note ]]; then continue; fi
    if [[ $note == optional ]]; then optional+=("$name"); else needed+=("$name"); fi
  done < <(package_lines "$@")

  if ((${#needed[@]})); then
    ((EUID == 0)) || command -v sudo >/dev/null ||
      die "Packages are missing and there is no sudo. As root, run:" \
        "  apt-get install ${needed[*]}"
    as_root apt-get update -qq >&2
  fi
  for name in "${optional[@]}"; do
    if is_offered "$name"; then needed+=("$name"); else say "$name is not offered here"; fi
  done
  if ((${#needed[@]})); then
    say "installing ${needed[*]}"
    as_root env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends "${needed[@]}" </dev/null >&2
  fi
}

# install_npm_packages LIST...
# The real agents and their peers, as a global npm install in a cache folder.
install_npm_packages() {
  local list packages
  export CORRAL_NPM_PREFIX=$npm_prefix
  for list; do
    mapfile -t packages < <(package_lines "$list")
    if [[ ${packages[*]} == "$(cat "$npm_prefix/$list.installed" 2>/dev/null)" ]]; then continue; fi
    say "installing ${packages[*]} into $npm_prefix"
    (
      umask 022 # the tests run these as another user
      mkdir -p "$npm_prefix"
      npm install --global --prefix "$npm_prefix" --ignore-scripts --no-audit --no-fund \
        "${packages[@]}"
      # The only install scripts that are needed: each puts an agent's binary in place.
      node "$npm_prefix/lib/node_modules/@anthropic-ai/claude-code/install.cjs"
      if [[ ${packages[*]} == *opencode-ai* ]]; then
        node "$npm_prefix/lib/node_modules/opencode-ai/postinstall.mjs"
      fi
    ) </dev/null >&2
    echo "${packages[*]}" >"$npm_prefix/$list.installed"
  done
}

# install_node_modules LIST
# Libraries from npm that must find one another, in $CORRAL_NPM_PREFIX/LIST/node_modules.
install_node_modules() {
  local packages folder=$npm_prefix/$1
  export CORRAL_NPM_PREFIX=$npm_prefix
  mapfile -t packages < <(package_lines "$1")
  if [[ ${packages[*]} == "$(cat "$folder.installed" 2>/dev/null)" ]]; then return; fi
  say "installing ${packages[*]} into $folder"
  (
    umask 022
    mkdir -p "$folder"
    npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund "${packages[@]}"
  ) </dev/null >&2
  echo "${packages[*]}" >"$folder.installed"
}

# install_conda_packages LIST
# Programs that Debian lacks, from conda-forge, in $CORRAL_CONDA_PREFIX/LIST/bin.
install_conda_packages() {
  local packages folder=$conda_prefix/$1
  export CORRAL_CONDA_PREFIX=$conda_prefix
  mapfile -t packages < <(package_lines "$1")
  if [[ ${packages[*]} == "$(cat "$folder.installed" 2>/dev/null)" ]]; then return; fi
  command -v micromamba >/dev/null ||
    die "micromamba is missing, and is needed to install ${packages[*]}. To get it, see" \
      "  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
  say "installing ${packages[*]} into $folder"
  rm -rf "$folder"
  (umask 022 && micromamba create --yes --quiet --prefix "$folder" --override-channels \
    --channel conda-forge "${packages[@]}") </dev/null >&2
  echo "${packages[*]}" >"$folder.installed"
}

# configure FOLDER [CMAKE OPTION...]
configure() {
  local folder=$1
  shift
  if [[ ! -e $folder/CMakeCache.txt ]] && command -v ninja >/dev/null; then set -- -G Ninja "$@"; fi
  cmake -S "$source_dir" -B "$folder" --log-level=WARNING "$@" >/dev/null
}

# build [CMAKE OPTION...]
build() {
  say "building in $build_dir"
  configure "$build_dir" "$@"
  (umask 022 && cmake --build "$build_dir" --parallel "$jobs" >&2)
}

# build_release COMMIT
# Installs an earlier release in $CORRAL_RELEASED, for the tests of what it stored.
build_release() {
  local source_dir=$source_dir folder=$cache_dir/release-$1
  export CORRAL_RELEASED=$folder/prefix
  if [[ -x $CORRAL_RELEASED/bin/corral ]]; then return; fi
  say "building the release $1 in $folder"
  mkdir -p "$folder/source"
  git -C "$source_dir" archive "$1" | tar -x -C "$folder/source"
  source_dir=$folder/source
  configure "$folder/build"
  cmake --build "$folder/build" --parallel "$jobs" >&2
  (umask 022 && cmake --install "$folder/build" --prefix "$CORRAL_RELEASED" >/dev/null)
}

# build_sanitized FOLDER FLAGS TARGET...
build_sanitized() {
  local folder=$1 flags=$2
  shift 2
  say "building under ASan and UBSan in $folder"
  configure "$folder" -DCORRAL_SANITIZE=ON -DCORRAL_TESTS=ON -DCMAKE_CXX_COMPILER=clang++ \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="$flags" -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
  cmake --build "$folder" --parallel "$jobs" --target "$@" >&2
}
