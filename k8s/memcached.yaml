apiVersion: v1
kind: Service
metadata:
  name: memcached
spec:
  selector: { app: memcached }
  ports:
    - { name: memcached, port: 11211, targetPort: memcached }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: memcached
spec:
  # Replicas behind one Service would each know other groups.
  replicas: 1
  selector:
    matchLabels: { app: memcached }
  template:
    metadata:
      labels: { app: memcached }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 11211
        runAsGroup: 11211
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: memcached
          image: memcached:1.6
          args: [memcached, -m, "64"]
          ports:
            - { name: memcached, containerPort: 11211 }
          readinessProbe:
            tcpSocket: { port: memcached }
          livenessProbe:
            tcpSocket: { port: memcached }
          resources:
            requests: { cpu: 50m, memory: 96Mi }
            limits: { cpu: "1", memory: 128Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
# memcached has no login.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: memcached
spec:
  podSelector:
    matchLabels: { app: memcached }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: { matchLabels: { app: serve } }
      ports:
        - port: 11211
