# Assumes an image with tamiz and the project's own toolchains.
stages: [plan, test, merge]

.history: &history
  key: tamiz-$CI_COMMIT_REF_SLUG
  fallback_keys: [tamiz-$CI_DEFAULT_BRANCH]
  paths: [.tamiz]

plan:
  stage: plan
  variables:
    GIT_DEPTH: "0" # the merge base must be in the clone
  cache:
    <<: *history
    policy: pull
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
  cache:
    <<: *history
    when: always # so that failed tests run again
  script:
    - tamiz merge --plan plan.json run-*.json --junit junit.xml
  artifacts:
    when: always
    reports:
      junit: junit.xml
