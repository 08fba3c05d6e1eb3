apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: drop
spec:
  # Name a storageClassName here if the cluster's default cannot be shared between nodes.
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 10Gi }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: watch
spec:
  replicas: 3
  selector:
    matchLabels: { app: watch }
  template:
    metadata:
      labels: { app: watch }
    spec:
      # Time to finish the files in hand. After a kill, another pod takes them over.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: watch
          image: bulkdozer
          args: [ingest, --watch, /srv/drop]
          envFrom:
            - configMapRef: { name: bulkdozer }
          env:
            - name: BULKDOZER_DATABASE
              valueFrom:
                secretKeyRef: { name: bulkdozer, key: database }
          ports:
            - { name: metrics, containerPort: 9464 }
          readinessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: 100m, memory: 192Mi }
            limits: { cpu: "2", memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: drop, mountPath: /srv/drop }
      volumes:
        - name: drop
          persistentVolumeClaim: { claimName: drop }
