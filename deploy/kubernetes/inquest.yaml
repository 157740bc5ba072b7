# Needs an image built from the Dockerfile, and a Secret named `inquest`: see docs/running.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: inquest
data:
  inquest.toml: |
    # `inquest init -` prints every setting.
    listen = "0.0.0.0:7117"
    data = "/data/inquest"
---
apiVersion: v1
kind: Service
metadata:
  name: inquest
spec:
  selector:
    app.kubernetes.io/name: inquest
  # With its disk full, the one pod must still be able to answer 503 and show its pages.
  publishNotReadyAddresses: true
  ports:
    - name: http
      port: 7117
      targetPort: http
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: inquest
spec:
  serviceName: inquest
  # The journal has one writer.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: inquest
  template:
    metadata:
      labels:
        app.kubernetes.io/name: inquest
    spec:
      # To read the cluster, apply reader.yaml, add `serviceAccountName: inquest` and make this true.
      automountServiceAccountToken: false
      # The Service would otherwise add INQUEST_* variables of its own.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: inquest
          image: inquest:0.1.0
          command: [inquest, serve, --config, /etc/inquest/inquest.toml]
          envFrom:
            - secretRef:
                name: inquest
          ports:
            - name: http
              containerPort: 7117
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/inquest, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: inquest
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
