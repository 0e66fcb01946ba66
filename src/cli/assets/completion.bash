# shellcheck shell=bash
# Completion for wick, made by `wick completions bash`. It works with or without bash-completion.

# Adds the words that can follow PREFIX ("" or "bench ") in a command's name.
_wick_offer_commands() {
    local name
    for name in "${commands[@]}"; do
        [[ $name == "$1$current"* ]] || continue
        name=${name#"$1"}
        [[ " ${COMPREPLY[*]} " == *" ${name%% *} "* ]] || COMPREPLY+=("${name%% *}")
    done
}

_wick_add() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

# Names of commits come from a repository, so they never pass through `compgen -W`, which expands.
_wick_offer_commits() {
    local name before=
    [[ $current == *..* ]] && before=${current%..*}..
    while read -r name; do
        [[ $before$name == "$current"* ]] && COMPREPLY+=("$(printf %q "$before$name")")
    done < <(git rev-parse --symbolic HEAD --branches --tags --remotes 2>/dev/null)
}

_wick_offer() {
    local processes
    case $1 in
    file) compopt -o filenames 2>/dev/null; _wick_add -f ;;
    folder) compopt -o filenames 2>/dev/null; _wick_add -d ;;
    pid) processes=(/proc/[0-9]*); _wick_add -W "${processes[*]#/proc/}" ;;
    commit) _wick_offer_commits ;;
    command) _wick_offer_commands "$2" ;;
    words*) _wick_add -W "${1#words }" ;;
    esac
}

# The words from the INDEXth on are a program and its arguments.
_wick_offer_program() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif [ "$1" = "$COMP_CWORD" ]; then
        compopt -o filenames 2>/dev/null
        _wick_add -c
    else
        _wick_offer file
    fi
}

# Sets `awaited` to the offer for the option's value, if that is the next word.
_wick_pass_option() {
    local word=$1
    while [[ $word == -[!-]?* && ${options[${word:0:2}]-} == flag ]]; do
        word=-${word:2}
    done
    awaited=${options[$word]-}
    [ "$awaited" != flag ] || awaited=
}

_wick() {
    local current=${COMP_WORDS[COMP_CWORD]} command='' operands awaited='' before='' index=1 name
    local -a commands
    local -A options
    COMPREPLY=()
    _wick_list_commands
    for name in "${commands[@]}"; do
        if [[ $COMP_CWORD = 2 && $name == "${COMP_WORDS[1]} "* ]]; then
            _wick_offer_commands "${COMP_WORDS[1]} "
            return
        elif [[ $COMP_CWORD -gt 1 && $name == "${COMP_WORDS[1]}" ]]; then
            command=$name index=2
        elif [[ $COMP_CWORD -gt 2 && $name == "${COMP_WORDS[1]} ${COMP_WORDS[2]}" ]]; then
            command=$name index=3
        fi
    done
    _wick_describe "$command"

    # Bash makes three words of --name=value, and five of the value uprobe:BINARY:SYMBOL.
    for (( ; index < COMP_CWORD; index++)); do
        name=${COMP_WORDS[index]}
        if [[ $name == [=:] ]]; then
            awaited=${awaited:-file}
        elif [ -n "$awaited" ]; then
            awaited=
        elif [ "$name" = -- ]; then
            _wick_offer_program $((index + 1))
            return
        elif [[ $name == -?* ]]; then
            _wick_pass_option "$name"
        elif [ "$operands" = program ]; then
            _wick_offer_program "$index"
            return
        else
            before+="$name "
        fi
    done

    [ "$current" != = ] || current=
    if [ -n "$awaited" ]; then
        _wick_offer "$awaited"
    elif [[ $current == -* ]]; then
        _wick_add -W "${!options[*]}"
    elif [ "$operands" = program ]; then
        _wick_offer_program "$COMP_CWORD"
    else
        [ "$COMP_CWORD" != 1 ] || _wick_offer_commands ''
        _wick_offer "$operands" "$before"
    fi
}

complete -F _wick wick
