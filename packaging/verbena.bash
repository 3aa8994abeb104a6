# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Completion for verbena. Commands and options come from its --help.

_verbena_words() {
	local program=$1 word=$2 command=${COMP_WORDS[1]}

	if [ "$COMP_CWORD" = 1 ]; then
		echo --help --version
		"$program" --help | awk '/^  [a-z]/ { print $1 }'
	elif [[ $word == -* ]]; then
		"$program" "$command" --help | grep -oE -- '--[a-z][a-z-]+' | sort -u
	elif [ "$COMP_CWORD/$command" = 2/port ]; then
		echo add del up down speed
	elif [ "$COMP_CWORD/$command" = 2/fault ]; then
		echo add list del
	elif [ "$COMP_CWORD/$command/${COMP_WORDS[2]}" = 4/fault/add ]; then
		"$program" fault --help | awk '/^  [a-z]/ { print $1 }'
	elif [[ $command == @(status|reports|port|fault|partition|capture|attach-args) ]]; then
		"$program" status --prometheus | sed -n 's/.*[{,]port="\([^"]*\)".*/\1/p' | sort -u
	fi
}

# With no match, the shell completes a file's name.
_verbena() {
	case $3 in
	--control | --config | --port | --qemu | --write | -w) COMPREPLY=() ;;
	*) mapfile -t COMPREPLY < <(compgen -W "$(_verbena_words "$1" "$2" 2>/dev/null)" -- "$2") ;;
	esac
}

complete -o default -F _verbena verbena
