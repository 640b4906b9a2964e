#!/bin/sh
# Installs corral @VERSION@ into ~/.local, or for root into /usr/local. It checks its download against
# the checksums below, so a mirror need not be trusted.
#   sh install.sh [--prefix FOLDER] [--from URL]
set -eu

version=@VERSION@
from='@DOWNLOADS@'
checksums='
@CHECKSUMS@
'

die() {
  printf 'install.sh: %s\n' "$*" >&2
  exit 1
}

read_options() {
  if [ "$(id -u)" = 0 ]; then prefix=/usr/local; else prefix=${HOME:+$HOME/.local}; fi
  while [ $# -gt 0 ]; do
    case $1,${2-} in
      --prefix,?*) prefix=$2 ;;
      --from,?*) from=${2%/} ;;
      *) die "usage: sh install.sh [--prefix FOLDER] [--from URL]" ;;
    esac
    shift 2
  done
  [ "$prefix" ] || die "HOME is not set: name a folder with --prefix"
  [ "$from" ] || die "this release has no address: name the one that serves its files with --from"
  case $prefix in /*) ;; *) prefix=$PWD/$prefix ;; esac
}

choose_package() {
  case $(uname -s) in
    Darwin) platform=macos-$(uname -m) ;;
    *) platform=$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m) ;;
  esac
  name=corral-$version-$platform
  expected=$(printf '%s' "$checksums" | sed -n "s/  $name\\.tar\\.gz\$//p")
  [ "$expected" ] || die "corral $version has no package for $platform: build it with scripts/install"
}

download() {
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --output "$2" --url "$1"
  elif command -v wget >/dev/null; then
    wget -q -O "$2" -- "$1"
  else
    die "it needs curl or wget"
  fi || die "cannot download $1"
}

checksum() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -d' ' -f1
}

# A rename replaces a program whole, even one that is running. corral's own folders go as one, so
# that no file of an earlier version stays.
put_in_place() {
  for folder in libexec/corral share/corral share/doc/corral; do
    mkdir -p "$prefix/${folder%/*}"
    if [ -e "$prefix/$folder" ]; then mv "$prefix/$folder" "$(mktemp -d "$draft/old.XXXXXX")"; fi
    mv "$1/$folder" "$prefix/$folder"
  done
  (cd "$1" && find . ! -type d) | while read -r file; do
    mkdir -p "$prefix/${file%/*}"
    mv -f "$1/$file" "$prefix/$file"
  done
}

advise() {
  echo "installed corral $version in $prefix"
  case :$PATH: in *:"$prefix/bin":*) ;; *) echo "add $prefix/bin to your PATH" ;; esac
  if grep -qsx 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns; then
    echo "AppArmor lets corral start once it has a profile. For the commands, run: corral doctor"
  else
    echo "check this machine with: corral doctor"
  fi
}

main() {
  read_options "$@"
  choose_package
  umask 022
  { mkdir -p "$prefix" && draft=$(mktemp -d "$prefix/.corral-install.XXXXXX"); } 2>/dev/null ||
    die "cannot write to $prefix: use sudo, or name another folder with --prefix"
  trap 'rm -rf "$draft"' EXIT
  trap 'exit 1' HUP INT TERM
  for folder in bin libexec share share/doc; do
    [ ! -e "$prefix/$folder" ] || [ -w "$prefix/$folder" ] ||
      die "cannot write to $prefix/$folder: use sudo, or name another folder with --prefix"
  done

  download "$from/$name.tar.gz" "$draft/package"
  [ "$(checksum "$draft/package")" = "$expected" ] ||
    die "$from/$name.tar.gz does not have this release's checksum, so nothing was installed"
  tar -xzof "$draft/package" -C "$draft"
  "$draft/$name/bin/corral" --version >/dev/null ||
    die "the package does not run here, so nothing was installed. On Linux it needs glibc 2.28"
  put_in_place "$draft/$name"

  # The packaged profile names /usr/local. corral refuses a path that a profile cannot name.
  profile=$prefix/share/corral/apparmor/corral
  if [ -e "$profile" ]; then
    "$prefix/bin/corral" doctor --apparmor-profile >"$profile" 2>/dev/null || rm "$profile"
  fi
  advise
}

# On the last line, so that a script that was cut short does nothing.
main "$@"
