# For the Flink Kubernetes operator: see docs/deployment.md.
apiVersion: flink.apache.org/v1beta1
kind: FlinkDeployment
metadata:
  name: plantwatch
spec:
  image: plantwatch:0.1.0 # built from the Dockerfile, and pushed where the cluster can pull it
  flinkVersion: v2_4
  serviceAccount: flink
  flinkConfiguration:
    taskmanager.numberOfTaskSlots: "2"
    # The Python workers live outside the JVM, in what the pod has beyond this.
    kubernetes.taskmanager.memory.limit-factor: "3"
    kubernetes.jobmanager.memory.limit-factor: "2"
    execution.checkpointing.dir: file:///data/checkpoints
    execution.checkpointing.savepoint-dir: file:///data/savepoints
    high-availability.type: kubernetes
    high-availability.storageDir: file:///data/high-availability
    metrics.reporter.prom.factory.class: org.apache.flink.metrics.prometheus.PrometheusReporterFactory
  jobManager:
    resource: {memory: 2048m, cpu: 1}
  taskManager:
    resource: {memory: 2048m, cpu: 4}
  podTemplate:
    spec:
      securityContext: {fsGroup: 9999}
      containers:
        - name: flink-main-container
          env:
            - {name: PLANTWATCH_KAFKA_CONFIG, value: /secrets/client.properties}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: kafka, mountPath: /secrets, readOnly: true}
      volumes:
        - name: data # ReadWriteMany, with the bundle in /bundle
          persistentVolumeClaim: {claimName: plantwatch}
        - name: kafka
          secret: {secretName: plantwatch-kafka}
  job:
    jarURI: local:///opt/flink/opt/flink-python-2.4.0.jar
    entryClass: org.apache.flink.client.python.PythonDriver
    args: [-pym, plantwatch.cli.main, submit, /data/bundle, --brokers, "kafka:9092", --parallelism, "2"]
    parallelism: 2
    upgradeMode: savepoint
