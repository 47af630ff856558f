# profd on every node, for Kubernetes 1.30 or newer. docs/containers.md explains it.
apiVersion: v1
kind: Namespace
metadata:
  name: profd
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: profd
  namespace: profd
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: profd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: profd
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "14099"
        # The configuration. It is here so that a change restarts the pods.
        profd.yaml: |
          http:
            listen: 0.0.0.0:14099
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64  # or arm64: that of the image
      tolerations:
        - operator: Exists
      containers:
        - name: profd
          image: localhost/profd:latest
          imagePullPolicy: IfNotPresent
          env:
            - name: PROFD_HOST_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - {name: metrics, containerPort: 14099}
          securityContext:
            capabilities:
              drop: [ALL]
              add: [SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG]
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            # The default policies forbid looking at processes outside the container.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 1Gi} # a backstop: profd keeps within limits.memory
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            periodSeconds: 20
          volumeMounts:
            - {name: config, mountPath: /etc/profd, readOnly: true}
            - {name: history, mountPath: /var/lib/profd}
            - {name: socket, mountPath: /run/profd}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: config
          downwardAPI:
            items:
              - {path: profd.yaml, fieldRef: {fieldPath: "metadata.annotations['profd.yaml']"}}
        - name: history
          hostPath: {path: /var/lib/profd-pod, type: DirectoryOrCreate}
        - name: socket
          emptyDir: {}
        - name: scratch
          emptyDir: {}
