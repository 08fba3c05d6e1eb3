# docs/fleet.md says what to set first, and how to create the Secret.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: bulkdozer
resources:
  - settings.yaml
  # Leave this out for a hosted database.
  - postgres.yaml
  - memcached.yaml
  - serve.yaml
  - watch.yaml
images:
  - name: bulkdozer
    newName: registry.example.com/bulkdozer
    newTag: latest
