# shellcheck shell=bash
# Completion of profctl for bash. The commands and options are those that --help lists.

_profctl_values() {
    case $1 in
    --by) echo function line stack tier class state holder thread process container unit ;;
    --kind) echo cpu wall lock alloc live faults ;;
    --format) echo pprof folded html svg ;;
    --sort) echo self total name ;;
    --pid | -p | --base-pid) ps -e -o pid= ;;
    --comm | --base-comm) ps -e -o comm= ;;
    --unit | -u | --base-unit) ps -e -o unit= ;;
    --container | --base-container)
        "$2" top --by container --json | sed -n 's/^ *"name": "\([[:alnum:]_.-]*\)",$/\1/p'
        ;;
    *) return 1 ;;
    esac 2>/dev/null
}

_profctl() {
    local words word

    if ((COMP_CWORD == 1)); then
        words=$("$1" --help | sed -n 's/^  \([a-z]*\) .*/\1/p')
    elif words=$(_profctl_values "$3" "$1"); then
        :
    elif [[ $2 == -* ]]; then
        words=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  \(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p')
    fi
    # Not with compgen, which would expand a name that some process chose.
    while read -r -d ' ' word; do
        [[ $word =~ ^[[:alnum:]@:_.-]+$ && $word == "$2"* ]] && COMPREPLY+=("$word")
    done <<<"${words//$'\n'/ } "
}

complete -o default -F _profctl profctl
