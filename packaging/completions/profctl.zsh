#compdef profctl
# Completion of profctl for zsh. The commands and options are those that --help lists.

if (( CURRENT == 2 )); then
    local -a subcommands=(${${(M)${(f)"$($words[1] --help)"}:#  [a-z]*}/(#b)  ([a-z]##) ##/$match[1]:})
    _describe command subcommands
    return
fi
case $words[CURRENT-1] in
--by) compadd function line stack tier class state holder thread process container unit ;;
--kind) compadd cpu wall lock alloc live faults ;;
--format) compadd pprof folded html svg ;;
--sort) compadd self total name ;;
--pid|-p|--base-pid) _pids ;;
--comm|--base-comm) compadd -- ${(fu)"$(ps -e -o comm=)"} ;;
--unit|-u|--base-unit) compadd -- ${(fu)"$(ps -e -o unit=)"} ;;
--cgroup|--source) _files -/ ;;
*)
    if [[ $PREFIX == -* ]]; then
        compadd -- ${(f)"$($words[1] $words[2] --help 2>/dev/null | sed -n 's/^  \(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p')"}
    else
        _files
    fi
    ;;
esac
