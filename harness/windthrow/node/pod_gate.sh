# Starts a pod's agent, once the harness has attached and sent a line.
#
# Kubernetes can attach only to a running container, and closes its stdin only when an attachment ends. With this
# wait no output is lost, and a pod that is never attached to still exits.
#
# In a KubeRay pod, bash reads this file through BASH_ENV, before the operator's command. The agent runs that command
# later, on request.

# KubeRay's init container and probes have no stdin. The harness waits for Ray instead of them.
[[ -c /dev/stdin ]] && exit 0
trap 'exit 143' TERM
read -r -t 120 || exit 1
export WINDTHROW_CONTAINER_COMMAND=$BASH_EXECUTION_STRING
exec /windthrow/stack/bin/python -I -S /windthrow/toolbox/agent
