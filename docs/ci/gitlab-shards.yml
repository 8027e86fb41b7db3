# Assumes an image with tamiz and the project's own toolchains.
#
# Define the AWS_* variables twice. Those of the project are protected, and may write to the trusted scope.
# Those of its group are not, and may write only to the other scopes.
stages: [plan, test, merge]

variables:
  GIT_DEPTH: "0" # the merge base must be in the clone
  TAMIZ_SHARED_URL: s3://bucket/tamiz
  TAMIZ_SHARED_MODE: write

plan:
  stage: plan
  script:
    - git fetch origin "$CI_DEFAULT_BRANCH"
    - tamiz select --output plan.json
  artifacts:
    paths: [plan.json]

test:
  stage: test
  parallel: 4
  script:
    - tamiz run --plan plan.json --shard auto --output "run-$CI_NODE_INDEX.json"
  artifacts:
    when: always
    paths: [run-*.json]

merge:
  stage: merge
  when: always
  script:
    - tamiz merge --plan plan.json run-*.json --junit junit.xml
  artifacts:
    when: always
    reports:
      junit: junit.xml
