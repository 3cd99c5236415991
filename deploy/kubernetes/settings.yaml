# Secrets go in a Secret of the same name:
#
#   kubectl create secret generic streamrec \
#     --from-literal=STREAMREC_HTTP_TOKEN=$(openssl rand -hex 16)
apiVersion: v1
kind: ConfigMap
metadata:
  name: streamrec
data:
  STREAMREC_BROKER: kafka:9092
  STREAMREC_SNAPSHOT_URL: /shared
  STREAMREC_PARTITIONS: "12" # also the most workers that can share the requests
---
# Not needed if STREAMREC_SNAPSHOT_URL names an object store.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: streamrec-shared
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 20Gi
