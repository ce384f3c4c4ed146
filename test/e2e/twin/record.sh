#!/bin/sh
# Usage: record serve|run UNIT [ARGUMENT...]
#
# The program of each service, job and container. It appends a paragraph to /var/records/UNIT with its arguments, its
# environment, its image, and the files at or below each path among its arguments. With "serve" it then keeps running.
seen=$(
	echo "arguments: $*"
	env | sort
	for argument in "$@" /image; do
		path=${argument#--*=}
		case $path in /*) ;; *) continue ;; esac
		for file in $(find -L "$path" -type f 2>/dev/null | sort); do
			echo "$file:" $(cat "$file")
		done
	done
)
printf '%s\n\n' "$seen" >>"/var/records/$2"
if [ "$1" = serve ]; then
	# The first process of a container gets only the signals that it handles.
	exec sh -c 'trap "exit 0" TERM; sleep 1000000 & wait'
fi
