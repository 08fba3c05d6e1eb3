apiVersion: v1
kind: ConfigMap
metadata:
  name: bulkdozer
data:
  # The clients that may hand over mail, to any recipient. All others are refused.
  BULKDOZER_NETWORKS: 192.0.2.0/24
  # The way out, which must not lead back to the filter. A URL with a login belongs in the Secret, as `relay`.
  BULKDOZER_RELAY: smtp://smtp.example.com:587
  BULKDOZER_FROM: postmaster@example.com
  BULKDOZER_MEMCACHED: memcached:11211
  BULKDOZER_METRICS: 0.0.0.0:9464
