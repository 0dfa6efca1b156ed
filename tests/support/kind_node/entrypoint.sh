#!/bin/bash
# Boots a substitute kind node: containerd at once, and kubelet as soon as kubeadm has configured it.
set -euo pipefail

# This container is privileged, and kubelet writes machine-wide settings. Files that already have the expected values
# are mounted over them, and the real ones are made read-only.
mount -o remount,ro /sys
for settings in kernel vm fs; do
    mount --bind -o ro "/proc/sys/$settings" "/proc/sys/$settings"
done
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp -p /run)
    echo "${setting#*=}" >"$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
done
mount --make-rshared /

echo 'root:x:0:0::/root:/bin/sh' >/etc/passwd
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id

for hierarchy in /sys/fs/cgroup/*/; do
    mkdir -p "$hierarchy/kubelet"
done
for setting in cpus mems; do
    cat "/sys/fs/cgroup/cpuset/cpuset.$setting" >"/sys/fs/cgroup/cpuset/kubelet/cpuset.$setting"
done

# The node whose address ends in .N has the pods 10.244.N.0/24, so the routes are known without asking the cluster.
read -r _ _ address _ < <(ip -4 -brief address show eth0)
address=${address%/*}
for n in {2..9}; do
    [[ $n == "${address##*.}" ]] || ip route add "10.244.$n.0/24" via "${address%.*}.$n"
done
mkdir -p /etc/cni/net.d
cat >/etc/cni/net.d/10-pods.conflist <<EOF
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam":
  {"type": "host-local", "subnet": "10.244.${address##*.}.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
EOF

cat >/etc/containerd/config.toml <<EOF
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$(</kind/pause.name)"
restrict_oom_score_adj = true
cni.bin_dir = "/usr/lib/cni"
EOF
containerd &>/var/log/containerd.log &
until [[ -S /run/containerd/containerd.sock ]]; do sleep 0.1; done
ctr --namespace k8s.io images import /kind/pause.tar
if [[ $HOSTNAME == *control-plane ]]; then
    ctr --namespace k8s.io images import /kind/control-plane.tar
fi

echo 'detected cgroup v1' # the line that kind waits for

until [[ -s /var/lib/kubelet/config.yaml && -s /var/lib/kubelet/kubeadm-flags.env ]]; do sleep 0.2; done
source /var/lib/kubelet/kubeadm-flags.env
# shellcheck disable=SC2086
exec kubelet --config /var/lib/kubelet/config.yaml --cgroup-driver cgroupfs --kubeconfig /etc/kubernetes/kubelet.conf \
    --bootstrap-kubeconfig /etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS &>/var/log/kubelet.log
