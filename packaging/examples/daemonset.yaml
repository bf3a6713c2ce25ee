# profd on every node of a Kubernetes cluster. Build the image from Debian 12 with the package installed, and ask with:
#   kubectl exec ds/profd -- profctl top --by container
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: profd
spec:
  selector:
    matchLabels:
      app: profd
  template:
    metadata:
      labels:
        app: profd
    spec:
      # It sees its own PID namespace only, and finds the node's files through process 1.
      hostPID: true
      automountServiceAccountToken: false
      tolerations:
        - operator: Exists
      containers:
        - name: profd
          image: profd:0.1.0
          command: [/usr/sbin/profd]
          securityContext:
            privileged: true
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 768Mi}
          readinessProbe:
            exec:
              command: [/usr/bin/profctl, status]
            periodSeconds: 60
          volumeMounts:
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: socket, mountPath: /run/profd}
            - {name: history, mountPath: /var/lib/profd}
      volumes:
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
        - {name: socket, hostPath: {path: /run/profd, type: DirectoryOrCreate}}
        - {name: history, hostPath: {path: /var/lib/profd, type: DirectoryOrCreate}}
