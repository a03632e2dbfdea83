# Completion for useq in bash. The candidates come from `useq --complete`.
# shellcheck shell=bash

_useq() {
  local current=$2 kind stem word _meaning
  local -a words=()
  {
    IFS= read -r kind
    IFS= read -r stem
    while IFS=$'\t' read -r word _meaning; do words+=("$word"); done
  } < <("${1/#\~\//$HOME/}" --complete "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)

  # bash replaces its own idea of the word: all that is in an open quote, or what follows a colon.
  COMPREPLY=()
  for word in "${words[@]}"; do
    if ((COMP_TYPE == 63)); then
      COMPREPLY+=("$word")
    else
      COMPREPLY+=("$current${word#"$stem"}")
    fi
  done

  case $kind in
  files | folders)
    local action=file
    [[ $kind == files ]] || action=directory
    compopt -o filenames
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -A $action -- "$current")
    ;;
  commands) mapfile -t COMPREPLY < <(compgen -c -- "$current") ;;
  pids) mapfile -t COMPREPLY < <(cd /proc && compgen -d -X '![0-9]*' -- "$current") ;;
  program)
    # After a lone candidate bash would close the quote, though the program has more to come.
    ((${#COMPREPLY[@]} != 1 || COMP_TYPE == 63)) || COMPREPLY+=("${COMPREPLY[0]} ")
    compopt -o nospace
    ;;
  esac
}

complete -F _useq useq
