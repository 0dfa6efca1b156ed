# Usage: pod_anchor.sh DIRECTORY. Creates a run's directory in the store, and removes it when the harness disconnects.
#
# Standard input is a line with a size, a tar archive of that size, and one more line at the end of the run.
set -e
trap 'rm -rf "$1"' EXIT
trap 'exit 0' TERM
read -r -t 120 size
mkdir -p "$1/shared" "$1/objects"
head -c "$size" | tar --extract --ignore-zeros --no-same-owner --directory "$1"
echo ready
# If the harness was killed, the nodes are still shutting down and may still write.
read -r || sleep 5
