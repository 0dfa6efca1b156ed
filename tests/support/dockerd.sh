#!/bin/sh
# Usage: dockerd.sh SYSTEM STATE. The first process of new network, mount, pid, uts, ipc and cgroup namespaces.
set -eu
system=$1 state=$2

mount --bind "$system/usr" /usr
mount -t tmpfs tmpfs /run

# After remounting, each hierarchy shows only the engine's subtree.
umount --recursive /sys
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
while IFS=: read -r _ controllers _; do
    case $controllers in '' | name=*) continue ;; esac
    mkdir "/sys/fs/cgroup/$controllers"
    mount -t cgroup -o "$controllers" cgroup "/sys/fs/cgroup/$controllers"
done </proc/self/cgroup

# dockerd raises machine-wide limits when it can.
for settings in kernel vm fs; do
    mount --bind -o ro "/proc/sys/$settings" "/proc/sys/$settings"
done

ip link set lo up

cat >/run/containerd.toml <<EOF
version = 2
root = "$state/containerd"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
EOF
echo '{}' >/run/daemon.json
containerd --config /run/containerd.toml &
exec tini-static -- dockerd --config-file /run/daemon.json --containerd /run/containerd/containerd.sock \
    --data-root "$state/data" --host "unix://$state/docker.sock" --group root \
    --storage-driver overlay2 --exec-opt native.cgroupdriver=cgroupfs --bip 172.17.0.1/16 --dns 172.17.0.1
