# shellcheck shell=bash
# The binary knows its own commands and options. Where it offers nothing, file names are completed.
_commroof() {
  mapfile -t COMPREPLY < <("${COMP_WORDS[0]}" complete -- "${COMP_WORDS[@]:0:COMP_CWORD+1}" 2>/dev/null)
}
complete -o default -F _commroof commroof
