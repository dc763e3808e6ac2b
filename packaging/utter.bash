# Completion for bash. It reads the command's own help, so it knows every option.
# shellcheck shell=bash

_utter() {
    local current=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} words=''
    local help
    help=$("$1" "${COMP_WORDS[1]}" --help-all 2>/dev/null)
    if ((COMP_CWORD == 1)); then
        words="$("$1" --help | awk '/^  [a-z]/ { print $1 }') --help --version"
    elif [[ $before == -m || $before == --model ]]; then
        words=$("$1" models --downloaded 2>/dev/null | awk 'NR > 1 { print $1 }')
    elif [[ $before == --set ]]; then
        words=$(sed -n '/^Settings/,$s/^  \([a-z_]*=\).*/\1/p' <<<"$help")
        compopt -o nospace 2>/dev/null
    elif [[ $current == -* ]]; then
        words=$(grep '^ *-' <<<"$help" | grep -oE '^ +(-[a-z]+, )?--[a-z-]+' | grep -o -- '--.*')
    elif [[ $before == --* ]]; then
        words=$(grep -oE -- " $before [a-z0-9]+(\|[a-z0-9]+)+" <<<"$help" | cut -d' ' -f3 | tr '|' ' ')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _utter utter
