apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: streamrec
spec:
  replicas: 3
  serviceName: streamrec-workers
  podManagementPolicy: Parallel
  # A volume that is left behind would keep listeners who are erased later.
  persistentVolumeClaimRetentionPolicy: { whenScaled: Delete, whenDeleted: Retain }
  selector:
    matchLabels: { app.kubernetes.io/name: streamrec }
  template:
    metadata:
      labels: { app.kubernetes.io/name: streamrec }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would add STREAMREC_* variables
      terminationGracePeriodSeconds: 180 # for the last snapshot and its upload
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: streamrec:0.1.0 # built from deploy/Dockerfile, and pushed to your registry
          args: [worker]
          envFrom:
            - configMapRef: { name: streamrec }
            - secretRef: { name: streamrec }
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          # /health also fails while the broker is away, which a worker outlasts by itself.
          livenessProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 10
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: shared, mountPath: /shared }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - name: shared
          persistentVolumeClaim: { claimName: streamrec-shared }
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi
---
# Ready workers, for callers of the HTTP API.
apiVersion: v1
kind: Service
metadata:
  name: streamrec
spec:
  selector: { app.kubernetes.io/name: streamrec }
  ports:
    - { name: http, port: 8080, targetPort: http }
---
# Every worker, ready or not, for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: streamrec-workers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: streamrec }
  ports:
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamrec
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: streamrec }
