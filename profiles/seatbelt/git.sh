#!/bin/sh
# The first git on PATH in a live run on macOS. Seatbelt can keep .git/config from being written, but
# cannot put a copy in its place. So a git that may change settings gets a folder of links in place
# of .git, with a copy of the config, and corral is then asked to save what has changed.
# No lock rests on this: corral judges each setting itself.

# A hook may work in other repositories, so it must not be sent to that folder.
if [ "${0##*/}" != git ]; then
  hook=$CORRAL_GIT_HOOKS/${0##*/}
  GIT_CONFIG_COUNT=$CORRAL_GIT_CONFIG_COUNT
  PATH=${0%/*/hooks/*}/bin:$PATH
  unset GIT_COMMON_DIR CORRAL_GIT_HOOKS CORRAL_GIT_CONFIG_COUNT
  exec "$hook" "$@"
fi

shared=${0%/bin/git}
rest=:$PATH:
while [ "$rest" != "${rest#*":$shared/bin:"}" ]; do
  rest=${rest%%":$shared/bin:"*}:${rest#*":$shared/bin:"}
done
rest=${rest#:}
PATH=${rest%:}
[ "${GIT_EXEC_PATH-}" != "$shared/bin" ] || GIT_EXEC_PATH=${CORRAL_GIT_EXEC_PATH-}

# git puts its exec path first on PATH for all that it starts, hooks included. So this script's
# folder takes that place, and the real one comes second.
run_with_script_first() {
  git=$(command -v git) || exec git "$@"
  CORRAL_GIT_EXEC_PATH=${GIT_EXEC_PATH:-$("$git" --exec-path)}
  export CORRAL_GIT_EXEC_PATH GIT_EXEC_PATH="$shared/bin" PATH="$CORRAL_GIT_EXEC_PATH:$PATH"
  exec "$git" "$@"
}

# git's own options come before the command, and may choose the repository.
options='' count=0 command='' is_value=''
for word; do
  case $is_value$word in
    -C | -c | --git-dir | --work-tree | --namespace | --config-env | --attr-source) is_value=1 ;;
    -*) ;;
    *) if [ "$is_value" ]; then is_value=''; else command=$word && break; fi ;;
  esac
  count=$((count + 1))
  options="$options \"\${$count}\""
done

words=$(shift $count && printf '%s ' "$@")
case $command in
  '' | status | diff | log | show | add | rev-parse | ls-files | cat-file) exec git "$@" ;;
  config | remote | branch | checkout | switch | push | submodule | fetch | init | commit) ;;
  *)
    alias=$(eval "git $options config --get \"alias.\$command\"" 2>/dev/null)
    words="${alias:-$command} ${words#* }"
    ;;
esac
case $words in
  "checkout -- "* | "checkout "*" -- "* | "submodule"*" foreach "* | "!"*) run_with_script_first "$@" ;;
  "commit "* | "merge "* | "pull "* | "rebase "* | "cherry-pick "* | "revert "* | "am "* | \
    "worktree "* | "bisect"* | "hook "*) run_with_script_first "$@" ;;
  "branch "*--format* | "branch "*--show-current* | "branch "*--list*) exec git "$@" ;;
  "remote add "* | "remote r"[em]* | "remote set-"* | "submodule "*) ;;
  "branch "?* | "checkout "* | "switch "* | "push "* | "fetch "*--set-upstream*) ;;
  "config -e "* | "config "*" -e "* | "config "*"--edit "* | "config edit "*) ;;
  "init " | "init -q " | "init --quiet " | "init . ")
    if [ $count != 0 ] || [ ! -d .git/objects ]; then exec git "$@"; fi
    ;;
  "config "*)
    # One that only reads, or writes another file, is done with this.
    { said=$(git "$@" 2>&1 >&3); } 3>&1
    status=$?
    case $status:$said in
      [!0]*:*config*) ;;
      *) [ -z "$said" ] || printf '%s\n' "$said" >&2; exit $status ;;
    esac
    ;;
  *) exec git "$@" ;;
esac

ask='rev-parse --path-format=absolute --git-common-dir --git-path hooks --git-dir'
paths=$(eval "git $options $ask" 2>/dev/null)
newline='
'
common=${paths%%"$newline"*} own=${paths##*"$newline"} hooks=${paths#*"$newline"}
hooks=${hooks%"$newline"*}
grep -qFx -e "$common/config" "$shared/configs" || exec git "$@"
# From the copy, a relative include can reach the work tree and no higher.
case $words in "config "*) ;; *) ! grep -Eqi 'path *= *"?\.\./\.\./' "$common/config" || exec git "$@" ;; esac

work=$shared/$$.work
reply=$shared/$$
rm -rf "$work" "$reply"
trap 'rm -rf "$work" "$reply"' EXIT
mkdir -p "$work/git" "$work/hooks" && ln -s "$common"/* "$work/git" &&
  rm -f "$work/git/config" "$work/git/config.lock" &&
  cat "$common/config" >"$work/before" && cp "$work/before" "$work/git/config" || exit 128
for hook in "$hooks"/*; do
  case $hook in *.sample) ;; *) [ ! -x "$hook" ] || ln -s "$0" "$work/hooks/${hook##*/}" ;; esac
done

# Maintenance would go on in the background, after the links have gone. A submodule keeps its hooks.
printf '[maintenance] auto = false\n[gc] auto = 0\n[core] hooksPath = "%s"\n' \
  "$(printf '%s\n' "$work/hooks" | sed 's/["\\]/\\&/g')" >"$work/settings"
pattern=$(printf '%s\n' "$own" | sed 's/[][*\\]/?/g')
if grep -qi '^[[:space:]]*\[include' "$common/config"; then
  ln -s "${common%/*}"/* "${common%/*}"/.[!.]* "$work" 2>/dev/null
fi

next=${GIT_CONFIG_COUNT:-0}
env "GIT_CONFIG_KEY_$next=includeIf.gitdir:$pattern.path" "GIT_CONFIG_VALUE_$next=$work/settings" \
  GIT_CONFIG_COUNT=$((next + 1)) CORRAL_GIT_CONFIG_COUNT="$next" CORRAL_GIT_HOOKS="$hooks" \
  GIT_COMMON_DIR="$work/git" git "$@"
status=$?

# Whatever git has put in place of a link, as it does with HEAD, belongs in the real folder.
for entry in "$work/git"/*; do
  [ -L "$entry" ] || [ "$entry" = "$work/git/config" ] || mv -f "$entry" "$common" || status=128
done
cmp -s "$work/before" "$work/git/config" && exit $status

printf '%s %s\000' $$ "$common/config" >"$shared/removals"
tries=3000
until [ -L "$reply" ] || [ $((tries -= 1)) = 0 ]; do sleep 0.01; done
answer=$(readlink "$reply") || answer="it did not answer, so git's settings may not be saved"
[ "$answer" = 0 ] && exit $status
printf 'corral: %s\n' "$answer" >&2
exit $((status > 0 ? status : 1))
