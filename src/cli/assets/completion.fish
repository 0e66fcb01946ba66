# Completion for wick, made by `wick completions fish`.

set -g __wick_commands
set -g __wick_summaries

# Prints the name of the command on the line: "record", "bench run", a lone "bench", or nothing.
function __wick_command
    set -l words (commandline -opc)
    if contains -- "$words[2] $words[3]" $__wick_commands
        echo "$words[2] $words[3]"
    else if contains -- "$words[2]" (string replace -r ' .*' '' $__wick_commands)
        echo $words[2]
    end
end

# Succeeds if the cursor is past wick's own words, and prints the program's words before it.
function __wick_program
    set -l words (commandline -opc)
    set -l values __wick_values_of_(string escape --style=var -- "$words[2]")
    set -l index 2
    set -q $values; and set index 3
    while set -q words[$index]
        set -l word $words[$index]
        if test "$word" = --
            string escape -- $words[(math $index + 1)..]
            return 0
        else if contains -- $word $$values
            set index (math $index + 1)
        else if set -q $values; and not string match -q -- '-*' $word
            string escape -- $words[$index..]
            return 0
        end
        set index (math $index + 1)
    end
    return 1
end

function __wick_in -a command
    set -l found (__wick_command)
    test "$found" = "$command"; and not __wick_program >/dev/null
end

# Prints the words that can follow those given in a command's name.
function __wick_next_words
    for index in (seq (count $__wick_commands))
        set -l words (string split ' ' $__wick_commands[$index])
        if set -q argv[1]
            test "$argv" = $words[1]; and set -q words[2]; or continue
            set -e words[1]
        end
        if set -q words[2]
            printf '%s\tThe %s commands.\n' $words[1] $words[1]
        else
            printf '%s\t%s\n' $words[1] $__wick_summaries[$index]
        end
    end
end

function __wick_offer -a kind
    switch $kind
        case folder
            __fish_complete_directories
        case pid
            __fish_complete_pids
        case commit
            set -l before (commandline -ct | string match -r '.*\.\.')
            printf '%s\n' "$before"(git rev-parse --symbolic HEAD --branches --tags --remotes 2>/dev/null)
        case command
            __wick_next_words (commandline -opc)[3..]
        case program
            set -l line (__wick_program) (commandline -ct)
            string match -q -- '-*' "$line"; or complete --do-complete="$line"
        case words
            printf '%s\n' $argv[2..]
    end
end

complete -c wick -n 'test (count (commandline -opc)) = 1' -a '(__wick_next_words)'
complete -c wick -n 'set -l found (__wick_command); and not contains -- "$found" "" $__wick_commands' \
    -f -a '(__wick_next_words (__wick_command))'
complete -c wick -n '__wick_program >/dev/null' -f -a '(__wick_offer program)'
