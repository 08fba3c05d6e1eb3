apiVersion: v1
kind: Service
metadata:
  name: serve
spec:
  selector: { app: serve }
  ports:
    - { name: smtp, port: 25, targetPort: smtp }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: serve
spec:
  replicas: 2
  selector:
    matchLabels: { app: serve }
  template:
    metadata:
      labels: { app: serve }
    spec:
      # Time for the pause below and for sends that are under way. After a kill, another pod sends them again.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: serve
          image: bulkdozer
          args: [serve, --smtp, "0.0.0.0:2525"]
          envFrom:
            - configMapRef: { name: bulkdozer }
          env:
            - name: BULKDOZER_DATABASE
              valueFrom:
                secretKeyRef: { name: bulkdozer, key: database }
            - name: BULKDOZER_RELAY
              valueFrom:
                secretKeyRef: { name: bulkdozer, key: relay, optional: true }
          ports:
            - { name: smtp, containerPort: 2525 }
            - { name: metrics, containerPort: 9464 }
          readinessProbe:
            tcpSocket: { port: smtp }
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # The Service goes on sending clients here for a moment after the pod is told to stop.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { cpu: "2", memory: 1536Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: serve
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: serve }
