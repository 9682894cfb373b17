# usage: zsh -f complete.zsh COMPLETIONS_FOLDER WORK_FOLDER LINE
# Prints what Tab offers at the end of the line. zsh completes only in a terminal, so this gives it one.
cat >$2/.zshrc <<END
fpath=(${(q)1} \$fpath)
autoload compinit && compinit -u
compadd() {
    local -a offered
    if [[ \${@[1,(i)(-|--)]} != *-[OAD]\ * ]]; then builtin compadd -O offered "\$@"; fi
    print -rl -- \$offered >>${(q)2}/offered
    builtin compadd "\$@"
}
unsetopt auto_list # a list longer than the screen would ask first
comppostfuncs=(exit)
print ready
END
: >$2/offered
zmodload zsh/zpty
zpty shell env TERM=vt100 ZDOTDIR=${(q)2} zsh --no-globalrcs -i
zpty -r shell output '*ready*'
zpty -n -w shell "$3"$'\t'
zpty -r shell >/dev/null
cat $2/offered
