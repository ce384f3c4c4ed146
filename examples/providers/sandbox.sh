#!/bin/sh
# A provider for rehearsal: a machine is a folder in the sandbox $NODES.
set -eu

case $1 in
create)
	# The name follows from the request, so a repeated call finds the same machine.
	node=$NODES/$SIMMER_NODE_NAME
	if [ ! -d "$node" ]; then
		draft=$NODES/.$SIMMER_NODE_NAME
		mkdir -p "$draft"
		(umask 077 && cat >"$draft/config.ign")
		printf 'labels: {node-role.kubernetes.io/%s: ""}\n' "$2" >"$draft/node.yaml"
		mv "$draft" "$node"
	fi
	echo "$SIMMER_NODE_NAME"
	;;
delete)
	# The rename is one step, so a call that is killed leaves no half of a node.
	if [ -d "$NODES/$2" ]; then mv "$NODES/$2" "$(mktemp -d "$NODES/.$2.deleted.XXXXXX")"; fi
	rm -rf "${NODES:?}/.$2".deleted.*
	;;
*)
	echo "usage: $0 create POOL | delete NODE" >&2
	exit 2
	;;
esac
