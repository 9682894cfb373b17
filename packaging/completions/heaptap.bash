# shellcheck shell=bash
# Completion of heaptap for bash. Commands, options and their choices come from its --help.

_heaptap_offer() { mapfile -t COMPREPLY < <(compgen "$@" -- "$word"); }

_heaptap_offer_paths() {
    compopt -o filenames 2>/dev/null
    _heaptap_offer "$@"
}

# compgen -W expands its words, and any user can choose a process's name.
_heaptap_offer_names() { _heaptap_offer -W "$(grep -ahxE '[[:alnum:]_.:@+/-]+' /proc/[0-9]*/comm 2>/dev/null | sort -u)"; }

_heaptap() {
    local program=$1 word=$2 option=$3 command=${COMP_WORDS[1]} help index
    # bash splits --option=value at the sign.
    if [[ $word == = ]]; then word=; fi
    if [[ $option == = ]]; then option=${COMP_WORDS[COMP_CWORD - 2]}; fi
    COMPREPLY=()

    if ((COMP_CWORD == 1)); then
        _heaptap_offer -W "--help --version $("$program" --help 2>/dev/null | sed -n 's/^  \([a-z]\+\) .*/\1/p')"
        return
    fi
    for ((index = 2; index < COMP_CWORD; index++)); do
        [[ ${COMP_WORDS[index]} == -- && $command =~ ^(run|maxrss)$ ]] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((index + 1))
        elif ((index + 1 == COMP_CWORD)); then
            _heaptap_offer -c
        else
            _heaptap_offer_paths -f
        fi
        return
    done

    help=$("$program" "$command" --help 2>/dev/null | grep '^  -')
    case $option in
    -p | --pid) _heaptap_offer -W "$(cd /proc && echo [0-9]*)" ;;
    --comm) _heaptap_offer_names ;;
    --user) _heaptap_offer -u ;;
    --cgroup) word=${word:-/sys/fs/cgroup/} _heaptap_offer_paths -d ;;
    --debug-dir) _heaptap_offer_paths -d ;;
    -o | --output | --config | --socket | --connect | --core | --exe) _heaptap_offer_paths -f ;;
    --format | --metric) _heaptap_offer -W "$(sed -n "/^  $option /{s/.*{//;s/}.*//;s/,/ /g;p}" <<<"$help")" ;;
    *)
        if [[ $option =~ ^-[a-z-]+$ ]] && grep -qE -- "^  (-.,)?$option(,[a-z-]+)? [A-Z]" <<<"$help"; then
            return # a value that cannot be guessed
        elif [[ $word != -* && $command =~ ^(report|diff|top)$ ]]; then
            _heaptap_offer_paths -f
        elif [[ $word != -* && $command =~ ^(attach|census|explain)$ ]]; then
            _heaptap_offer_names
        else
            _heaptap_offer -W "$(awk '{ gsub(",", " ", $1); print $1 }' <<<"$help")"
        fi
        ;;
    esac
}

complete -F _heaptap heaptap
