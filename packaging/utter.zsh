#compdef utter
# Completion for zsh. It reads the command's own help, so it knows every option.

local -a found
local help=$($words[1] $words[2] --help-all 2>/dev/null) before=$words[CURRENT-1]
if ((CURRENT == 2)); then
    found=(${(f)"$($words[1] --help | sed -nE 's/^  ([a-z]+) +/\1:/p')"})
    _describe command found
elif [[ $before == (-m|--model) ]]; then
    compadd -- ${(f)"$($words[1] models --downloaded 2>/dev/null | awk 'NR > 1 { print $1 }')"}
    _files
elif [[ $before == --set ]]; then
    compadd -S '' -- ${(f)"$(sed -n '/^Settings/,$s/^  \([a-z_]*=\).*/\1/p' <<<$help)"}
elif [[ $PREFIX == -* ]]; then
    found=(${(f)"$(sed -nE 's/^ +(-[a-z]+, )?(--[a-z-]+)(, [^ ]+)?( [^ ]+)? */\2:/p' <<<$help)"})
    _describe option found
else
    [[ $before == --* ]] &&
        found=(${(s:|:)"$(grep -oE -- " $before [a-z0-9]+(\|[a-z0-9]+)+" <<<$help | cut -d' ' -f3)"})
    compadd -- $found || _files
fi
