# kind requires an object in this file. The pod network itself is set up by entrypoint.sh.
apiVersion: v1
kind: ConfigMap
metadata: {name: stand-in-network, namespace: kube-system}
