# Four shards, each with a server and a GPU of its own, and then their report. docs/ci.md has the commands.
# The volume must take several writers. It holds bin/inferdiff, the model, and an inferdiff.yaml with a target named server.
apiVersion: batch/v1
kind: Job
metadata:
  name: inferdiff-shards
  labels: {inferdiff: shards}
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 1
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: shard
          # Pin a tag or a digest, since shards of different versions are not joined.
          image: vllm/vllm-openai:latest
          workingDir: /work
          # A shard has done its job once this attempt has left results, whatever they say. The report gives the verdict.
          command:
            - sh
            - -c
            - |
              out=shards/$JOB_COMPLETION_INDEX
              rm -f "$out/results.json"
              bin/inferdiff run server --shard auto/4 --out "$out" --resume "$@"
              test -e "$out/results.json"
            - shard
          args: [--suite, all]
          resources:
            limits: {nvidia.com/gpu: 1}
          volumeMounts: [{name: work, mountPath: /work}]
      volumes: [{name: work, persistentVolumeClaim: {claimName: inferdiff}}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: inferdiff-report
  labels: {inferdiff: report}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: report
          image: debian:stable-slim
          workingDir: /work
          # The shards are put away, so that none can stand in for a missing one on a later night.
          command:
            - sh
            - -c
            - |
              night=nights/$(date -u +%Y-%m-%d_%H%M%S)
              mkdir -p nights && mv shards "$night" &&
                bin/inferdiff report "$night" --junit "$night/junit.xml" --html "$night/report.html" || exit
              for shard in "$night"/*/; do
                test -e "$shard/results.json" || { echo "$shard has only the verdicts of an earlier attempt" >&2 && exit 4; }
              done
          volumeMounts: [{name: work, mountPath: /work}]
      volumes: [{name: work, persistentVolumeClaim: {claimName: inferdiff}}]
