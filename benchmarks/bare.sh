#!/usr/bin/env bash
# Runs hosts on a bridge with no route out, without windthrow. The arguments are each host's commands: `bare.sh HEAD
# [WORKER...]`. Workers start when the head calls `start_workers`, and exit when the head does. Each host has a private
# /tmp, so the clone must not be in /tmp.
set -euo pipefail
if [[ $$ != 1 ]]; then
    exec unshare --map-root-user --net --mount --pid --fork --mount-proc --kill-child bash "$0" "$@"
fi

PATH=$PATH:/usr/sbin:/sbin
mount -t tmpfs tmpfs /run
export WINDTHROW_SHARED=/run/shared
mkdir $WINDTHROW_SHARED
echo '127.0.0.1 localhost' > /run/hosts
mount --bind /run/hosts /etc/hosts
ip link add bridge up type bridge
for number in $(seq $#); do
    echo "10.78.0.$number host-$number" >> /run/hosts
    printf '%s\n' "${!number}" > "/run/$number.sh"
    ip netns add "host-$number"
    ip link add "port$number" up master bridge type veth peer eth0 netns "host-$number"
    printf '%s\n' "address add 10.78.0.$number/24 dev eth0" 'link set eth0 up' 'link set lo up' | ip -n "host-$number" -b -
done

run_on_host() {
    nsenter "--net=/run/netns/host-$1" unshare --mount --uts --ipc bash -ec \
        'mount -t tmpfs tmpfs /tmp; mount -t tmpfs tmpfs /dev/shm; hostname "host-$0"; . "/run/$0.sh"' "$1"
}
start_workers() {
    local pids=()
    for number in $(seq 2 "$HOSTS"); do
        run_on_host "$number" &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do wait "$pid"; done
}
export HOSTS=$#
export -f run_on_host start_workers
run_on_host 1
