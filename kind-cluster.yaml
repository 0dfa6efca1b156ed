# The cluster behind `--backend kind`. windthrow adds one mount to each node: the volume that holds the shared folders.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: windthrow
networking:
  podSubnet: 10.244.0.0/16 # a pod can reach nothing outside it
kubeadmConfigPatches:
  # As under Docker, a pod at its memory limit loses its largest process. The default on cgroup v2 is to kill them all.
  - |
    kind: KubeletConfiguration
    singleProcessOOMKill: true
    failCgroupV1: false # from Kubernetes 1.35, kubelet refuses cgroup v1 unless it is told this
nodes:
  - role: control-plane
  - role: worker
  - role: worker
