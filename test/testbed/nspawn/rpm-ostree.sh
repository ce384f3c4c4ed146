#!/bin/bash
# A stand-in for "rpm-ostree kargs" that records its calls. As with the real one,
# deletions come first, each takes one occurrence, and only an orderly shutdown
# makes the staged arguments those of the next boot.
set -euf
echo "$*" >>/var/lib/testbed/rpm-ostree.log
fail() {
	echo "error: $*" >&2
	exit 1
}
[ "${1-}" = kargs ] || fail "the stand-in knows only kargs"
shift

staged=/run/testbed-staged-cmdline
line=$(cat $staged 2>/dev/null || cat /var/lib/testbed/next-cmdline)
if [ $# = 0 ]; then
	echo "$line"
	exit
fi
line=" $line " appended=
for option; do
	argument=${option#*=}
	case $option in
	--append=*) appended+="$argument " ;;
	--delete=*)
		[[ $line == *" $argument "* ]] || fail "No karg '$argument' found"
		line=${line/" $argument "/ }
		;;
	*) fail "Unknown option $option" ;;
	esac
done
line=${line# }$appended
echo "${line% }" >$staged
