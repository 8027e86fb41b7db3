# Runs four shards of a plan. The image holds tamiz, the toolchains and a checkout in /repo.
#
# Before, in a clone with full history and the variables below. For a pull request, also set TAMIZ_SHARED_SCOPE in both.
#   tamiz select --output /shared/plan.json
# After, in the same clone:
#   tamiz merge --plan /shared/plan.json /shared/run-*.json
apiVersion: batch/v1
kind: Job
metadata:
  name: tamiz-shards
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 0 # one shard's failure neither repeats it nor stops the others
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: tests
          image: project-under-test
          workingDir: /repo
          env:
            - { name: TAMIZ_SHARED_URL, value: "file:///shared/store" }
            - { name: TAMIZ_SHARED_MODE, value: write }
          command: [sh, -c]
          args:
            - exec tamiz run --plan /shared/plan.json --shard auto/4 --output "/shared/run-$JOB_COMPLETION_INDEX.json"
          volumeMounts:
            - name: shared
              mountPath: /shared
      volumes:
        - name: shared
          persistentVolumeClaim:
            claimName: tamiz-shared # ReadWriteMany
