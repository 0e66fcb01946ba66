#compdef wick
# Completion for wick, made by `wick completions zsh`.

# Offers the words that can follow PREFIX ("" or "bench ") in a command's name.
_wick_commands() {
    local name rest
    local -aU described
    for name in ${(ok)summaries}; do
        [[ $name == "$1"* ]] || continue
        rest=${name#"$1"}
        if [[ $rest == *' '* ]]; then
            described+=("${rest%% *}:The ${rest%% *} commands.")
        else
            described+=("$rest:$summaries[$name]")
        fi
    done
    _describe -t commands command described
}

_wick_offer() {
    local expl
    case $1 in
    (file) _files ;;
    (folder) _files -/ ;;
    (pid) _pids ;;
    (commit)
        compset -P '*..'
        _wanted commits expl commit compadd -- \
            ${(f)"$(git rev-parse --symbolic HEAD --branches --tags --remotes 2>/dev/null)"}
        ;;
    (command) _wick_commands "${${words[2,CURRENT-1]}:+$words[2] }" ;;
    (words) _wanted values expl value compadd -- "${@:2}" ;;
    (*) _message value ;;
    esac
}

_wick() {
    local command operands dashes=${words[(i)--]} result=1
    local -a specifications
    local -A summaries
    _wick_list_commands
    if (( CURRENT > 3 )) && [[ -n ${summaries[(Ie)$words[2] $words[3]]} ]]; then
        command="$words[2] $words[3]"
    elif (( CURRENT > 2 )) && [[ -n ${summaries[(Ie)$words[2]]} ]]; then
        command=$words[2]
    elif (( CURRENT == 3 )) && [[ -n ${summaries[(I)${(b)words[2]} *]} ]]; then
        _wick_commands "$words[2] "
        return
    fi

    if (( dashes < CURRENT )); then
        shift $dashes words
        (( CURRENT -= dashes ))
        _normal
        return
    fi
    if (( CURRENT == 2 )) && [[ $PREFIX != -* ]]; then
        _wick_commands '' && result=0
    fi
    shift ${(w)#command} words
    (( CURRENT -= ${(w)#command} ))
    _wick_describe "$command"
    if [[ $operands == program ]]; then
        specifications+=('(-)*::program: _normal')
    else
        specifications+=("*: : _wick_offer $operands")
    fi
    _arguments -s $specifications && result=0
    return result
}
