# Push the Dockerfile's image to a registry, name it below, and then:
#
#   kubectl create secret generic utter --from-literal=api-key=...
#   kubectl apply -f deploy/kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: utter
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app: utter}
  template:
    metadata:
      labels: {app: utter}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pause before the stop, and then the limit drain_seconds.
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: utter
          image: utter:0.1.0
          args: [-m, en_US-ljspeech-medium]
          env:
            - name: UTTER_API_KEY
              valueFrom:
                secretKeyRef: {name: utter, key: api-key}
          ports:
            - {name: http, containerPort: 8080}
          # utter takes its thread count from the CPU limit, and keeps its memory budget within
          # nine tenths of the memory limit. This holds the default voice's whole budget; Kokoro's
          # needs 1.6Gi. A replica may use all of it, so it requests all of it.
          resources:
            requests: {cpu: 2, memory: 1280Mi}
            limits: {cpu: 2, memory: 1280Mi}
          # The port opens once the models are loaded.
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          # A replica at its limit of connections is slow to answer, but is not dead.
          livenessProbe:
            tcpSocket: {port: http}
          # The Service takes a moment to stop sending requests.
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: voices, mountPath: /voices}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: voices
          persistentVolumeClaim: {claimName: utter-voices}
        - name: scratch
          emptyDir: {}
---
# Only models that clone need it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: utter-voices
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: utter
spec:
  selector: {app: utter}
  ports:
    - {name: http, port: 80, targetPort: http}
