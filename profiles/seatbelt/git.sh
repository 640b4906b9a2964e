#!/bin/sh
# The first git on PATH in a live run on macOS. Seatbelt can keep .git/config from being written, but
# cannot put a copy in its place. So a git that may change settings gets a folder of links in place
# of .git, with a copy of the config, and corral is then asked to save what has changed.
# No lock rests on this: corral judges each setting itself.

# A hook may work in other repositories, so it must not be sent to that folder.
if [ "${0##*/}" != git ]; then
  hook=$CORRAL_GIT_HOOKS/${0##*/}
  GIT_CONFIG_PARAMETERS=$CORRAL_GIT_PARAMETERS
  unset GIT_COMMON_DIR CORRAL_GIT_HOOKS CORRAL_GIT_PARAMETERS
  exec "$hook" "$@"
fi

shared=${0%/bin/git}
rest=:$PATH:
while [ "$rest" != "${rest#*":$shared/bin:"}" ]; do
  rest=${rest%%":$shared/bin:"*}:${rest#*":$shared/bin:"}
done
rest=${rest#:}
PATH=${rest%:}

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
  '' | status | diff | log | show | add | commit | rev-parse | ls-files | cat-file) exec git "$@" ;;
  config | remote | branch | checkout | switch | push | submodule) ;;
  *) words="$(eval "git $options config --get \"alias.\$command\"" 2>/dev/null) ${words#* }" ;;
esac
case $words in
  "checkout -- "* | "checkout "*" -- "* | "submodule "*foreach*) exec git "$@" ;;
  "branch "*--format* | "branch "*--show-current* | "branch "*--list*) exec git "$@" ;;
  "remote add "* | "remote r"[em]* | "remote set-"* | "submodule "*) ;;
  "branch "?* | "checkout "* | "switch "* | "push "*) ;;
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

paths=$(eval "git $options rev-parse --path-format=absolute --git-common-dir --git-path hooks" 2>/dev/null)
common=${paths%%'
'*}
hooks=${paths#*'
'}
grep -qFx -e "$common/config" "$shared/configs" || exec git "$@"
# A relative include would lead nowhere from the copy.
case $words in "config "*) ;; *) ! grep -qi '^[[:space:]]*\[include' "$common/config" || exec git "$@" ;; esac

work=$shared/$$.work
reply=$shared/$$
rm -rf "$work" "$reply"
trap 'rm -rf "$work" "$reply"' EXIT
mkdir -p "$work/git" "$work/hooks" && ln -s "$common"/* "$work/git" && rm -f "$work/git/config"* &&
  cat "$common/config" >"$work/before" && cp "$work/before" "$work/git/config" || exit 128
[ ! -e "$common/config.worktree" ] || ln -s "$common/config.worktree" "$work/git"
for hook in "$hooks"/*; do
  case $hook in *.sample) ;; *) [ ! -x "$hook" ] || ln -s "$0" "$work/hooks/${hook##*/}" ;; esac
done

# Maintenance would go on in the background, after the links have gone.
CORRAL_GIT_HOOKS=$hooks CORRAL_GIT_PARAMETERS=${GIT_CONFIG_PARAMETERS-} GIT_COMMON_DIR=$work/git \
  git -c "core.hooksPath=$work/hooks" -c maintenance.auto=false -c gc.auto=0 "$@"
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
